//! The samples were written by NumPy, through `scripts/make-npy-samples.py`.

use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use alongside::{Buffer, DType, Shape, Tensor};

use super::header::NUMERIC;
use super::reader::decode;
use super::{read, write};

fn path_of(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(file)
}

fn sample(name: &str) -> Tensor {
    read(&path_of(&format!("{name}.npy"))).unwrap()
}

fn from_bytes(dtype: DType, lengths: &[usize], bytes: &[u8]) -> Tensor {
    let shape = Shape::new(lengths.iter().copied()).unwrap();
    Tensor::from_bytes(dtype, shape, Buffer::copy_of(bytes).unwrap()).unwrap()
}

/// Why `bytes` are refused, which is the same from a file and from a pipe.
fn refusal(bytes: &[u8]) -> String {
    let sizes = [Some(bytes.len() as u64), None];
    let [file, pipe] = sizes.map(|size| format!("{:#}", decode(bytes, size).unwrap_err()));
    assert_eq!(file, pipe);
    file
}

fn forged(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': '{descr}', 'fortran_order': True, 'shape': {shape}, }}\n");
    let length = u16::try_from(text.len()).unwrap().to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], text.as_bytes(), data].concat()
}

#[track_caller]
fn assert_names(message: &str, cause: &str) {
    assert!(message.contains(cause), "{message:?} does not name {cause:?}");
}

#[test]
fn every_numeric_dtype_is_read() {
    for (dtype, _) in NUMERIC {
        let file = fs::read(path_of(&format!("{dtype}.npy"))).unwrap();
        let data = &file[file.len() - 6 * dtype.size_bytes().unwrap()..];
        assert_eq!(sample(dtype.name()), from_bytes(dtype, &[2, 3], data));
    }
    assert_eq!(sample("float32").as_slice::<f32>().unwrap(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}

#[test]
fn strings_and_bytes_lose_only_their_padding() {
    assert_eq!(sample("string").strings().unwrap(), ["", "a", "héllo", "a\0b", "日本", "🦀"]);
    let bytes: [&[u8]; 6] = [b"", b"a", b"\xff\xfe", b"a\0b", b"xyz", b"\0z"];
    assert_eq!(sample("bytes"), Tensor::from_byte_strings(&[2, 3], bytes).unwrap());
}

#[test]
fn version_byte_order_and_axis_order_make_no_difference() {
    assert_eq!(sample("version-2"), sample("int32"));
    assert_eq!(sample("version-3"), sample("int32"));
    for name in ["int16", "float64", "complex64", "string"] {
        assert_eq!(sample(&format!("{name}-big-endian-fortran")), sample(name));
    }
    assert_eq!(sample("fortran"), Tensor::from_vec(&[2, 3, 4], (0..24).collect()).unwrap());
}

#[test]
fn scalars_and_empty_arrays_are_read() {
    assert_eq!(sample("scalar"), Tensor::scalar(2.5));
    assert_eq!(sample("empty"), Tensor::from_slice::<f32>(&[0, 3], &[]).unwrap());
    let vast = decode(&forged("<f4", "(1000000000000, 0)", &[])[..], None).unwrap();
    assert_eq!(vast.shape()[..], [1_000_000_000_000, 0]);
}

#[test]
fn a_shape_that_python_2_wrote_is_read() {
    for (shape, lengths) in [("(2L, 1L)", &[2, 1][..]), ("(2L,)", &[2])] {
        let tensor = decode(&forged("|u1", shape, &[1, 2])[..], None).unwrap();
        assert_eq!(tensor, from_bytes(DType::UInt8, lengths, &[1, 2]));
    }
}

#[test]
fn float8_is_refused_by_name() {
    for descr in ["<f1", "<V1"] {
        assert_names(&refusal(&forged(descr, "()", &[0])), "float8");
    }
}

#[test]
fn any_byte_but_zero_is_true() {
    let flags = decode(&forged("|b1", "(3,)", &[0, 1, 7])[..], None).unwrap();
    assert_eq!(flags.as_slice::<bool>().unwrap(), [false, true, true]);
}

#[test]
fn an_array_passes_through_a_pipe() {
    let tensor = Tensor::from_vec(&[300_000], (0..300_000).collect()).unwrap();
    let (source, sink) = io::pipe().unwrap();
    let path = |end: &dyn AsRawFd| PathBuf::from(format!("/dev/fd/{}", end.as_raw_fd()));
    let reader = std::thread::spawn(move || read(&path(&source)).unwrap());
    write(&path(&sink), &tensor).unwrap();
    drop(sink);
    assert_eq!(reader.join().unwrap(), tensor);
}

#[test]
fn what_a_tensor_cannot_hold_is_refused_by_name() {
    for (file, cause) in [
        ("object.npy", "pickled Python objects"),
        ("structured.npy", "structured array"),
        ("datetime.npy", "datetime64"),
        ("timedelta.npy", "timedelta64"),
        ("longdouble.npy", "longdouble"),
        ("void.npy", "bfloat16"),
        ("archive.npz", ".npz archive"),
        ("README.md", "not an .npy file"),
        ("missing.npy", "No such file"),
    ] {
        let error = read(&path_of(file)).unwrap_err();
        assert_names(&error.to_string(), file);
        assert_names(&error.root_cause().to_string(), cause);
    }
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    let file = fs::read(path_of("version-2.npy")).unwrap();
    assert_names(&refusal(&[]), "empty");
    for length in 6..file.len() {
        assert_names(&refusal(&file[..length]), "truncated");
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused_without_allocating_it() {
    let mut endless = b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec();
    assert_names(&refusal(&endless), "claims 4294967295 bytes where 1 follow");
    endless.resize(2 << 20, b' ');
    assert_names(&refusal(&endless), "too long");

    let claiming = |descr, shape| refusal(&forged(descr, shape, &[0; 8]));
    assert_names(&claiming("<f8", "(1000000000000000,)"), "8000000000000000 bytes, but only 8");
    assert_names(&claiming("<U1000000000000000", "()"), "truncated");
    assert_names(&claiming("|S0", "(1000000000000000,)"), "has no size");
    assert_names(&claiming("<f8", "(4611686018427387904,)"), "overflows");
    assert_names(&claiming("<f8", "(4294967296, 4294967296, 0)"), "overflows");
    assert_names(&claiming("<f8", "(99999999999999999999999,)"), "overflows");
}

#[test]
fn a_malformed_header_is_refused() {
    let nested = format!("{}1{}", "(".repeat(9000), ")".repeat(9000));
    for shape in ["(-1,)", "(0xffffffffffff, 0xffffffffffff)", "(1.5,)", "(1", "'a'", &nested] {
        assert_names(&refusal(&forged("<f8", shape, &[])), "malformed");
    }
    assert_names(&refusal(&forged("<f3", "()", &[])), "malformed");
    assert_names(&refusal(b"\x93NUMPY\x04\x00"), "version 4.0");
    assert_names(&refusal(&forged("<U1", "()", &[0, 0xd8, 0, 0])), "U+D800");
}

#[test]
fn what_is_written_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    let numeric = NUMERIC.map(|(dtype, _)| dtype.name());
    for name in numeric.into_iter().chain(["string", "bytes", "scalar", "empty"]) {
        write(&path, &sample(name)).unwrap();
        assert_eq!(read(&path).unwrap(), sample(name));
    }
}

#[test]
fn bfloat16_is_written_as_float32() {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path(), &from_bytes(DType::BFloat16, &[2], &[0xc0, 0x3f, 0x80, 0xff])).unwrap();
    assert_eq!(read(file.path()).unwrap().as_slice::<f32>().unwrap(), [1.5, f32::NEG_INFINITY]);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    write(&path, &sample("int8")).unwrap();
    let error = write(&path, &Tensor::from_byte_strings(&[], [b"a\0"]).unwrap()).unwrap_err();
    assert_names(&format!("{error:#}"), "ends in a NUL");
    assert_eq!(read(&path).unwrap(), sample("int8"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
