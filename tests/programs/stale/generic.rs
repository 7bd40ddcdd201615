// Two instances of one generic function, whose branches go opposite ways.
use std::hint::black_box;

#[inline(never)]
fn step<const EVERY: u64>(x: u64, round: u64) -> u64 {
    if black_box(round % EVERY == 0) {
        black_box(x / 3 + 1)
    } else {
        x.wrapping_mul(6364136223846793005).wrapping_add(1)
    }
}

fn main() {
    let mut x = 1;
    for round in 0..60_000_000 {
        x = step::<100>(x, round);
        x = step::<1>(x, round);
    }
    black_box(x);
}
