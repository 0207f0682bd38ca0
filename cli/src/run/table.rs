//! Lists of floats, one from each device, rounded and set in columns.

use alongside::Value;

const MAX_COLUMNS: usize = 32;

/// A line for each row, if all are lists of floats of one length, and few enough to read.
pub(super) fn of(rows: &[Value]) -> Option<Vec<String>> {
    let rows: Vec<_> = rows.iter().map(floats).collect::<Option<_>>()?;
    let count = rows.first()?.len();
    if !(1..=MAX_COLUMNS).contains(&count) || rows.iter().any(|row| row.len() != count) {
        return None;
    }
    let columns: Vec<_> = (0..count)
        .map(|nth| column(&rows.iter().map(|row| row[nth]).collect::<Vec<_>>()))
        .collect();
    let line =
        |nth: usize| columns.iter().map(|it| it[nth].as_str()).collect::<Vec<_>>().join("  ");
    Some((0..rows.len()).map(line).collect())
}

fn floats(row: &Value) -> Option<Vec<f64>> {
    let Value::List(items) = row else { return None };
    let float = |item: &Value| match *item {
        Value::F32(it) => Some(it.into()),
        Value::F64(it) => Some(it),
        _ => None,
    };
    items.iter().map(float).collect()
}

/// Cells of one width, with their points in line, and at least three significant digits in each.
fn column(values: &[f64]) -> Vec<String> {
    let sizes = values.iter().map(|it| it.abs()).filter(|it| it.is_finite() && *it > 0.0);
    let least = sizes.clone().reduce(f64::min).unwrap_or(1.0);
    let decimals = [100.0, 10.0, 1.0, 0.1, 0.01, 0.001].iter().position(|bound| least >= *bound);
    let decimals = decimals.filter(|_| sizes.clone().all(|it| it < 1e9));
    let cell = |it: &f64| match decimals {
        Some(decimals) => format!("{it:.decimals$}").to_lowercase(),
        None => format!("{it:.2e}").to_lowercase(),
    };
    let cells: Vec<_> = values.iter().map(cell).collect();
    let width = cells.iter().map(String::len).max().unwrap_or(0);
    cells.iter().map(|cell| format!("{cell:>width$}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_keeps_three_digits_of_its_smallest_number() {
        assert_eq!(column(&[0.01234, -12.5, f64::NAN]), ["  0.0123", "-12.5000", "     nan"]);
        assert_eq!(column(&[1e-9, 0.0]), ["1.00e-9", " 0.00e0"]);
        assert_eq!(column(&[1e300]), ["1.00e300"]);
    }
}
