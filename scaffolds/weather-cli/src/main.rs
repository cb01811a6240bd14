fn describe(celsius: f64) -> String {
    format!("{celsius} C is {} F", units::fahrenheit(celsius))
}

fn main() {
    match std::env::args().nth(1).and_then(|text| text.parse().ok()) {
        Some(celsius) => println!("{}", describe(celsius)),
        None => eprintln!("usage: weather-cli CELSIUS"),
    }
}

#[test]
fn water_boils_at_212_fahrenheit() {
    assert!(describe(100.0).contains("212"));
}
