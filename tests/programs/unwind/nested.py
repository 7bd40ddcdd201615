"""Spends its time in inner(), which outer() calls."""

import os
import time


def inner():
    total = 0
    for number in range(20000):
        total += number


def outer():
    while time.process_time() < 0.3:
        inner()


print(os.getpid())
outer()
