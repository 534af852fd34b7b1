//! Kubernetes quantities, such as `100m` and `2Gi`.

use serde_json::Value;

const BINARY: [(&str, i32); 6] = [
    ("Ei", 60),
    ("Pi", 50),
    ("Ti", 40),
    ("Gi", 30),
    ("Mi", 20),
    ("Ki", 10),
];
const DECIMAL: [(&str, i32); 9] = [
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];

/// The amount in thousandths of the base unit (cores, bytes), so that sums and comparisons are exact.
pub(crate) fn millis(value: &Value) -> Option<i128> {
    let amount = match value {
        Value::Number(number) => number.as_f64()?,
        Value::String(text) => parse(text.trim())?,
        _ => return None,
    };
    amount
        .is_finite()
        .then(|| (amount * 1000.0).round().clamp(-1e30, 1e30) as i128)
}

fn parse(text: &str) -> Option<f64> {
    parse_with_suffix(text, &BINARY, 2.0)
        .or_else(|| parse_with_suffix(text, &DECIMAL, 10.0))
        .or_else(|| text.parse().ok())
}

fn parse_with_suffix(text: &str, suffixes: &[(&str, i32)], base: f64) -> Option<f64> {
    suffixes.iter().find_map(|(suffix, power)| {
        let number: f64 = text.strip_suffix(suffix)?.parse().ok()?;
        Some(number * base.powi(*power))
    })
}

/// An amount of the named resource, as a person would write it.
pub(crate) fn show(resource: &str, millis: i128) -> String {
    let is_in_bytes = ["memory", "storage", "hugepages"]
        .iter()
        .any(|word| resource.contains(word));
    let whole = millis / 1000;

    if is_in_bytes
        && let Some((suffix, power)) = BINARY.iter().find(|(_, power)| whole >= 1 << power)
    {
        let tenths = (whole as f64 / 2f64.powi(*power) * 10.0).round();
        format!("{}{suffix}", tenths / 10.0)
    } else if millis % 1000 == 0 {
        whole.to_string()
    } else {
        format!("{millis}m")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn reads_and_shows_every_form() {
        for (written, expected) in [
            ("100m", 100),
            ("1.5", 1500),
            ("1Ki", 1_024_000),
            ("1e3", 1_000_000),
            ("2k", 2_000_000),
        ] {
            assert_eq!(millis(&json!(written)), Some(expected), "{written}");
        }
        assert_eq!(millis(&json!("lots")), None);
        assert_eq!(millis(&json!("NaN")), None);
        assert_eq!(show("memory", millis(&json!("900Gi")).unwrap()), "900Gi");
        assert_eq!(show("cpu", 250), "250m");
    }
}
