//! Parses, edits and prints a catalog with the json crate. Usage: catalog FILE ROUNDS

use json::JsonValue;

fn raise_prices(items: &mut JsonValue) -> usize {
    let mut tags = 0;
    for item in items.members_mut() {
        item["price"] = (item["price"].as_u32().unwrap() + 1).into();
        tags += item["tags"].len() + raise_prices(&mut item["items"]);
    }
    tags
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let text = std::fs::read_to_string(&arguments[1]).unwrap();
    for _ in 0..arguments[2].parse().unwrap() {
        let mut catalog = json::parse(&text).unwrap();
        let tags = raise_prices(&mut catalog);
        println!("{tags} {} {}", catalog.dump().len(), catalog.pretty(2).len());
    }
}
