use alongside_guest::half::f16;
use alongside_guest::ndarray::{Array2, Axis, s};
use alongside_guest::num_complex::Complex32;
use alongside_guest::{DType, Tensor};

use crate::moments::Moments;

fn after(rows: &Tensor) -> Moments {
    let mut moments = Moments::new();
    moments.update(rows);
    moments
}

#[track_caller]
fn assert_close<'a>(actual: &[f64], expected: impl IntoIterator<Item = &'a f64>) {
    let expected: Vec<_> = expected.into_iter().collect();
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert!((actual - expected).abs() <= 1e-11 * expected.abs(), "{actual} is not {expected}");
    }
}

#[test]
fn updates_of_any_size_add_up_to_the_statistics_of_the_whole_table() {
    let table = Array2::from_shape_fn((9000, 19), |(row, column)| {
        (row * (column + 3) % 101) as f64 + (row * column) as f64 / 50.0
    });
    let mut moments = Moments::new();
    for rows in [0..1, 1..1, 1..6000, 6000..9000] {
        moments.update(&Tensor::from_array(&table.slice(s![rows, ..])));
    }
    assert_eq!(moments.count(), 9000);
    assert_close(&moments.mean(), &table.mean_axis(Axis(0)).unwrap());
    assert_close(&moments.variance(), &table.var_axis(Axis(0), 0.0));
}

#[test]
fn a_small_spread_on_a_large_offset_keeps_its_digits() {
    let moments = after(&Tensor::from_slice(&[4], &[4.0, 7.0, 13.0, 16.0].map(|x: f64| x + 1e15)));
    assert_eq!((moments.mean(), moments.variance()), (vec![1e15 + 10.0], vec![22.5]));
}

#[test]
fn any_real_dtype_will_do_and_rank_1_is_one_column() {
    for rows in [
        Tensor::from_slice(&[2], &[false, true]),
        Tensor::from_slice(&[2], &[0_u8, 1]),
        Tensor::from_slice(&[2], &[0_i64, 1]),
        Tensor::from_slice(&[2], &[f16::ZERO, f16::ONE]),
    ] {
        let moments = after(&rows);
        assert_eq!((moments.mean(), moments.variance()), (vec![0.5], vec![0.25]));
    }
}

#[test]
fn an_empty_shard_has_no_rows_and_normalizes_to_an_empty_one() {
    let rows = Tensor::from_slice::<f32>(&[0, 3], &[]);
    let moments = after(&rows);
    assert_eq!(moments.count(), 0);
    let statistics = [moments.mean(), moments.variance()].concat();
    assert_eq!(statistics.iter().filter(|value| value.is_nan()).count(), 6);
    assert_eq!(moments.normalize(&rows).shape(), [0, 3]);
}

#[test]
fn rows_with_no_columns_are_counted() {
    let moments = after(&Tensor::from_slice::<f64>(&[5, 0], &[]));
    assert_eq!((moments.count(), moments.mean()), (5, vec![]));
}

#[test]
fn normalizing_gives_unit_variance_and_zeros_for_a_constant_column() {
    let elements = (0..30).flat_map(|row| [f64::from(row % 2 * 4), 0.1]);
    let rows = Tensor::from_elements(&[30, 2], elements);
    let normalized = after(&rows).normalize(&rows);
    assert_eq!(normalized.as_slice::<f64>().unwrap(), [-1.0, 0.0, 1.0, 0.0].repeat(15));
}

#[test]
fn float32_stays_float32_and_integers_become_float64() {
    let dtype_for = |rows| after(&rows).normalize(&rows).dtype();
    assert_eq!(dtype_for(Tensor::from_slice(&[1], &[1_f32])), DType::Float32);
    assert_eq!(dtype_for(Tensor::from_slice(&[1], &[1_i32])), DType::Float64);
}

#[test]
#[should_panic(expected = "`rows` has 3 columns, but the earlier rows had 2")]
fn the_number_of_columns_cannot_change() {
    after(&Tensor::from_slice(&[1, 2], &[1, 2])).update(&Tensor::from_slice(&[1, 3], &[1, 2, 3]));
}

#[test]
#[should_panic(expected = "expected a tensor of real numbers, got complex64")]
fn a_complex_dtype_is_refused() {
    after(&Tensor::from_slice::<Complex32>(&[0], &[]));
}

#[test]
#[should_panic(expected = "must have rank 1 or 2, but its shape is []")]
fn a_scalar_is_refused() {
    after(&Tensor::scalar(1.0));
}

#[test]
#[should_panic(expected = "call `update` first")]
fn there_is_no_normalizing_without_statistics() {
    Moments::new().normalize(&Tensor::from_slice(&[1], &[1.0]));
}
