//! Tensors and device facts, as a native unit test sees them.

use std::fmt::Debug;
use std::{iter, thread};

use alongside_guest::half::{bf16, f16};
use alongside_guest::ndarray::{Ix1, Ix2, IxDyn, array};
use alongside_guest::num_complex::{Complex32, Complex64};
use alongside_guest::{DType, Element, Error, Tensor, device, testing};

fn message<T: Debug>(result: Result<T, Error>) -> String {
    result.expect_err("this has to be refused").to_string()
}

fn ragged(ends: &[u64], contents: &[u8]) -> Vec<u8> {
    let ends = ends.iter().flat_map(|end| end.to_le_bytes());
    ends.chain(contents.iter().copied()).collect()
}

#[test]
fn every_element_type_reads_back_and_real_ones_convert_to_f64() {
    fn check<T: Element + PartialEq + Debug>(value: T, name: &str, real: Option<f64>) {
        let tensor = Tensor::from_vec(&[1, 2], vec![value; 2]);
        assert_eq!(tensor.dtype().to_string(), name);
        assert_eq!(tensor.dtype().size_bytes(), Some(size_of::<T>()));
        assert_eq!(tensor.as_slice(), Ok(&[value; 2][..]));
        assert_eq!(tensor.to_f64().ok(), real.map(|real| vec![real; 2]));
    }
    check(true, "bool", Some(1.0));
    check(-1_i8, "int8", Some(-1.0));
    check(-2_i16, "int16", Some(-2.0));
    check(-3_i32, "int32", Some(-3.0));
    check(-4_i64, "int64", Some(-4.0));
    check(u8::MAX, "uint8", Some(255.0));
    check(u16::MAX, "uint16", Some(65535.0));
    check(u32::MAX, "uint32", Some(4294967295.0));
    check(u64::MAX, "uint64", Some(18446744073709551616.0));
    check(f16::from_f32(0.5), "float16", Some(0.5));
    check(bf16::from_f32(0.25), "bfloat16", Some(0.25));
    check(1.5_f32, "float32", Some(1.5));
    check(2.5_f64, "float64", Some(2.5));
    check(Complex32::new(1.0, 2.0), "complex64", None);
    check(Complex64::new(1.0, 2.0), "complex128", None);
}

#[test]
fn scalars_and_empty_tensors_work() {
    let scalar = Tensor::scalar(7_u8);
    assert_eq!((scalar.shape(), scalar.len(), scalar.is_empty()), (&[][..], 1, false));
    let empty = Tensor::from_slice::<f64>(&[3, 0], &[]);
    assert_eq!((empty.len(), empty.is_empty()), (0, true));
    assert_eq!(empty.view::<f64, Ix2>().unwrap().dim(), (3, 0));
}

#[test]
fn a_wrong_dtype_rank_or_range_is_an_error_that_names_both_sides() {
    let x = Tensor::from_slice(&[2, 1], &[1_i32, 2]);
    assert_eq!(message(x.as_slice::<f32>()), "expected a tensor of float32, got int32");
    assert_eq!(message(x.strings()), "expected a tensor of string, got int32");
    assert_eq!(message(x.view::<i32, Ix1>()), "expected a tensor of rank 1, got shape [2, 1]");
    let outside = "the range 1..3 is not inside a tensor of 2 elements";
    assert_eq!(message(x.read::<i32>(1..3)), outside);
    assert_eq!(message(x.read_f64(1..3)), outside);
}

#[test]
fn a_range_gives_just_those_elements() {
    let x = Tensor::from_elements(&[100, 1000], 0..100_000_i32);
    assert_eq!(*x.read::<i32>(998..1002).unwrap(), [998, 999, 1000, 1001]);
    let expected: Vec<_> = (5..70_000).map(f64::from).collect();
    assert_eq!(x.read_f64(5..70_000).unwrap(), expected);
}

#[test]
fn an_array_is_taken_in_row_major_order_whatever_its_strides() {
    let array = array![[1, 2, 3], [4, 5, 6]];
    let transposed = Tensor::from_array(&array.t());
    assert_eq!(transposed.as_slice::<i32>().unwrap(), [1, 4, 2, 5, 3, 6]);
    assert_eq!(Tensor::from_array(&array).view::<i32, IxDyn>().unwrap(), array.into_dyn());
}

#[test]
fn strings_are_laid_out_as_the_contract_says() {
    let x = Tensor::from_strings(&[3], &["ab", "", "é"]);
    assert_eq!(x.as_bytes(), ragged(&[2, 2, 4], "abé".as_bytes()));
    assert_eq!(x.strings().unwrap(), ["ab", "", "é"]);
}

#[test]
fn long_and_short_byte_strings_keep_their_order() {
    let strings = [vec![1; 10], vec![2; 100_000], vec![3; 40_000], vec![4; 40_000], vec![]];
    assert_eq!(Tensor::from_byte_strings(&[5], &strings).byte_strings().unwrap(), strings);
}

#[test]
fn raw_bytes_are_checked_against_the_dtype_and_shape() {
    for (dtype, shape, bytes, cause) in [
        (DType::Int16, &[2][..], vec![0; 3], "3 bytes are not 2 elements of 2 bytes"),
        (DType::Bool, &[2], vec![1, 2], "element 1 is neither 0 nor 1"),
        (DType::UInt8, &[usize::MAX; 3], vec![], "its size overflows"),
        (DType::Bytes, &[2], vec![0; 15], "15 bytes cannot hold 2 offsets"),
        (DType::Bytes, &[2], ragged(&[2, 1], b"ab"), "element 1 ends at 1, outside 2..=2"),
        (DType::Bytes, &[1], ragged(&[1], b"abc"), "2 bytes follow the last element"),
        (DType::String, &[2], ragged(&[1, 2], "é".as_bytes()), "element 0 is not UTF-8"),
    ] {
        let message = message(Tensor::from_bytes(dtype, shape, &bytes));
        assert!(message.ends_with(cause), "{message}");
    }
}

#[test]
#[should_panic(expected = "the shape [2, 2] holds 4 elements, not 3")]
fn too_few_elements_panic() {
    Tensor::from_slice(&[2, 2], &[1, 2, 3]);
}

#[test]
#[should_panic(expected = "the shape [2] holds 2 elements, not more")]
fn an_endless_iterator_panics_instead_of_hanging() {
    Tensor::from_elements(&[2], iter::repeat(0));
}

#[test]
fn a_clone_shares_its_bytes() {
    let x = Tensor::from_slice(&[2], &[1, 2]);
    assert_eq!(x.clone().as_bytes().as_ptr(), x.as_bytes().as_ptr());
}

#[test]
fn a_tensor_is_its_own_whole_until_a_test_places_it() {
    let x = Tensor::from_slice(&[2], &[1, 2]);
    assert_eq!((x.place().whole_shape(), x.place().offset()), (&[2][..], &[0][..]));
    assert!(x.sharding().is_none());
    let place = testing::shard(&x, &[8], &[6], 1).place();
    assert_eq!((place.whole_shape(), place.offset(), place.replica_id()), (&[8][..], &[6][..], 1));
}

#[test]
fn device_facts_are_set_for_one_thread() {
    let facts = || (device::id(), device::index(), device::count());
    testing::set_device(7, 1, 4);
    assert_eq!(facts(), (7, 1, 4));
    assert_eq!(thread::spawn(facts).join().unwrap(), (0, 0, 1));
}

#[test]
fn a_four_bit_element_takes_the_low_half_of_a_byte() {
    let made = Tensor::from_bytes(DType::Int4, &[3], &[0x08, 0x0f, 0x07]).unwrap();
    assert_eq!(made.to_f64().unwrap(), [-8.0, -1.0, 7.0]);
    let refusal = message(Tensor::from_bytes(DType::Float4E2M1Fn, &[2], &[0x0f, 0x10]));
    assert!(refusal.ends_with("element 1 has more than 4 bits"), "{refusal}");
}
