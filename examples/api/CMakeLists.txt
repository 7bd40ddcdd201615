cmake_minimum_required(VERSION 3.18)
project(perfmill_examples LANGUAGES C CXX)

find_package(perfmill 0.1 REQUIRED)

add_executable(count_records count_records.c)
target_link_libraries(count_records PRIVATE perfmill::static)

add_executable(hot_functions hot_functions.cc)
target_link_libraries(hot_functions PRIVATE perfmill::perfmill)
