use std::hint::black_box;

#[inline(always)]
fn square<T: std::ops::Mul<Output = T> + Copy>(side: T) -> T {
    black_box(side) * side
}

#[inline(never)]
fn area(side: usize) -> usize {
    square(side) + 1
}

fn main() {
    black_box(area(std::env::args().count()));
}
