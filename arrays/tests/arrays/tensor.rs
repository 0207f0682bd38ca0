//! Making, viewing and refusing tensors.

use alongside_arrays::{Buffer, DType, Error, Region, Shape, Tensor};
use ndarray::{Array2, array, s};

use crate::samples::{region, shape};

fn refusal(dtype: DType, lengths: &[usize], bytes: &[u8]) -> String {
    Tensor::from_bytes(dtype, shape(lengths), bytes.to_vec().into()).unwrap_err().to_string()
}

fn packed(ends: &[u64], contents: &[u8]) -> Vec<u8> {
    ends.iter().flat_map(|end| end.to_le_bytes()).chain(contents.iter().copied()).collect()
}

#[test]
fn a_dtype_is_parsed_from_and_serialized_as_its_name() {
    for &dtype in DType::KNOWN {
        assert_eq!(dtype.name().parse(), Ok(dtype));
        assert_eq!(serde_json::to_value(dtype).unwrap(), dtype.name());
    }
    let error = "f32".parse::<DType>().unwrap_err().to_string();
    assert!(error.starts_with(r#"unknown dtype "f32"; expected one of bool, int8"#), "{error}");
}

#[test]
fn sizes_that_overflow_are_errors() {
    assert!(matches!(Shape::new([1 << 32, 1 << 31]), Err(Error::ShapeOverflow { .. })));
    assert!(matches!(Shape::new([0, 1 << 40, 1 << 40]), Err(Error::ShapeOverflow { .. })));
    assert!(matches!(Region::new([0..1 << 40, 0..1 << 40]), Err(Error::ShapeOverflow { .. })));
    assert_eq!(Shape::new([1; 70]), Err(Error::TooManyAxes { rank: 70 }));
    assert_eq!(Shape::new([1; 64]).unwrap().size(), 1);
    assert!(refusal(DType::Float64, &[1 << 60], &[]).contains("overflows"));
}

#[test]
fn a_shape_that_claims_too_much_allocates_nothing() {
    let huge = shape(&[1 << 50]);
    let too_few = |found| Err(Error::ElementCount { shape: huge.clone(), found });
    assert_eq!(Tensor::from_strings(&huge, ["a"]), too_few(1));
    assert_eq!(Tensor::from_slice(&huge, &[1, 2]), too_few(2));
    assert_eq!(Tensor::assemble(DType::Int8, &huge, &[]), too_few(0));
    assert!(Tensor::from_strings(&[2], std::iter::repeat("a")).is_err());
}

#[test]
fn bytes_that_break_the_layout_are_refused_with_the_cause() {
    assert_eq!(refusal(DType::Int16, &[2], &[0; 5]), "int16[2] needs 4 bytes, but got 5");
    assert_eq!(
        refusal(DType::Bool, &[2], &[1, 2]),
        "element 1 is the byte 2, but a bool is 0 or 1"
    );
    assert_eq!(refusal(DType::Bytes, &[2], &[0; 9]), "bytes[2] needs 16 bytes, but got 9");
    let text =
        |ends, contents: &str| refusal(DType::String, &[2], &packed(ends, contents.as_ref()));
    assert_eq!(text(&[2, 1], "ab"), "element 1 ends at offset 1, which is not between 2 and 2");
    assert!(text(&[1, u64::MAX], "ab").starts_with("element 1 ends at offset"));
    assert_eq!(text(&[1, 2], "abc"), "string[2] needs 18 bytes, but got 19");
    assert!(text(&[1, 2], "é").starts_with("element 0 is not valid UTF-8"));
}

#[test]
fn strings_are_laid_out_as_ends_then_contents() {
    let tensor = Tensor::from_strings(&[3], ["ab", "", "é"]).unwrap();
    assert_eq!(tensor.bytes()[..], packed(&[2, 2, 4], "abé".as_bytes()));
    assert_eq!(tensor.strings().unwrap(), ["ab", "", "é"]);
    let bytes = Tensor::from_byte_strings(&[], [b"\xff\0"]).unwrap();
    assert_eq!(bytes.byte_strings().unwrap(), [b"\xff\0"]);
    assert!(bytes.strings().is_err());
}

#[test]
fn elements_are_viewed_only_as_their_own_type() {
    let tensor = Tensor::scalar(1.5_f32);
    assert_eq!(tensor.view::<f32>().unwrap(), ndarray::arr0(1.5).into_dyn());
    let error = tensor.as_slice::<u32>().unwrap_err();
    assert_eq!(error.to_string(), "expected a tensor of uint32, but it holds float32");
    assert_eq!(format!("{tensor:?}"), "Tensor(float32[], 4 bytes)");
    let empty = Tensor::from_slice::<f64>(&[0, 1 << 60], &[]).unwrap();
    assert_eq!(empty.view::<f64>().unwrap().shape(), [0, 1 << 60]);
}

#[test]
fn only_misaligned_bytes_are_copied() {
    let bytes = Buffer::copy_of(&[1; 16]).unwrap();
    for (start, shared) in [(8, true), (1, false)] {
        let part = bytes.slice(start..start + 8);
        let tensor = Tensor::from_bytes(DType::UInt64, Shape::scalar(), part.clone()).unwrap();
        assert_eq!(tensor.as_slice::<u64>().unwrap(), [0x0101_0101_0101_0101]);
        assert_eq!(tensor.bytes().as_ptr() == part.as_ptr(), shared);
    }
}

#[test]
fn a_vector_is_reshaped_sliced_by_rows_and_assembled_whole_without_a_copy() {
    let values: Vec<u8> = (0..12).collect();
    let address = values.as_ptr();
    let whole = Tensor::from_vec(&[12], values).unwrap().reshape(shape(&[4, 3])).unwrap();
    let rows = whole.slice(&region(&[(1, 3), (0, 3)])).unwrap();
    assert_eq!(rows.bytes().as_ptr(), address.wrapping_add(3));
    let pieces = [(region(&[(0, 4), (0, 3)]), whole.clone())];
    let assembled = Tensor::assemble(DType::UInt8, whole.shape(), &pieces).unwrap();
    assert_eq!(assembled.bytes().as_ptr(), address);
    assert!(whole.reshape(shape(&[5])).is_err());
}

#[test]
fn an_ndarray_converts_whatever_its_strides() {
    let array = array![[1, 2, 3], [4, 5, 6]];
    let values =
        |tensor: Result<Tensor, Error>| tensor.unwrap().as_slice::<i32>().unwrap().to_vec();
    assert_eq!(values((&array).try_into()), [1, 2, 3, 4, 5, 6]);
    assert_eq!(values(array.t().try_into()), [1, 4, 2, 5, 3, 6]);
    assert_eq!(values(array.slice(s![..;-1, ..;2]).try_into()), [4, 6, 1, 3]);
    assert_eq!(values(array.clone().reversed_axes().try_into()), [1, 4, 2, 5, 3, 6]);
    assert_eq!(values(Array2::<i32>::zeros((0, 3)).try_into()), [0; 0]);

    let last_row = array.slice_move(s![1.., ..]);
    let address = last_row.as_ptr();
    let tensor = Tensor::try_from(last_row).unwrap();
    assert_eq!(tensor.as_slice::<i32>().unwrap().as_ptr(), address);
    assert_eq!(values(Ok(tensor)), [4, 5, 6]);

    let flags = Tensor::try_from(array![[true, true], [false, false]].t()).unwrap();
    assert_eq!(flags.as_slice::<bool>().unwrap(), [true, false, true, false]);
}

#[test]
fn a_region_outside_the_tensor_is_refused() {
    let tensor = Tensor::from_slice(&[2, 2], &[0; 4]).unwrap();
    let error = tensor.slice(&region(&[(0, 2), (1, 3)])).unwrap_err();
    assert_eq!(error.to_string(), "region [0:2, 1:3] does not lie within shape [2, 2]");
    assert!(tensor.slice(&region(&[(0, 2)])).is_err());
}

#[test]
fn pieces_that_do_not_tile_are_refused() {
    let pair = Tensor::from_slice(&[2], &[1, 2]).unwrap();
    let assemble = |dtype, bounds: &[(usize, usize)]| {
        let pieces: Vec<_> = bounds.iter().map(|&b| (region(&[b]), pair.clone())).collect();
        Tensor::assemble(dtype, &shape(&[4]), &pieces).unwrap_err()
    };
    assert!(matches!(assemble(DType::Int32, &[(0, 2), (1, 3)]), Error::PiecesOverlap { .. }));
    assert!(matches!(assemble(DType::Int32, &[(0, 2)]), Error::ElementCount { .. }));
    assert!(matches!(assemble(DType::Int32, &[(0, 1), (1, 4)]), Error::PieceShape { .. }));
    assert!(matches!(assemble(DType::Int32, &[(0, 2), (3, 5)]), Error::RegionOutside { .. }));
    assert!(matches!(assemble(DType::Int8, &[(0, 2), (2, 4)]), Error::WrongDType { .. }));
}

#[test]
fn a_four_bit_element_takes_the_low_half_of_a_byte() {
    for dtype in [DType::Float4E2M1Fn, DType::Int4, DType::UInt4] {
        assert!(Tensor::from_bytes(dtype, shape(&[2]), vec![0, 15].into()).is_ok());
        assert!(refusal(dtype, &[2], &[15, 16]).starts_with("element 1 is the byte 16"));
    }
}
