//! Loading bindings from files, and saving them.

use std::io::{Cursor, Write};
use std::sync::Arc;

use kerf::Language;
use kerf::exec::{Experiment, Setup};
use kerf::launch::{DEFAULT_MAX_BYTES, DataFile};

use crate::{experiment, get_regression_path};

const FLOATS: &str = "var<storage, read_write> data: array<f32>";
const WORDS: &str = "var<storage, read_write> data: array<u32>";
const ITEMS: &str = "var<storage, read_write> data: array<Item>";
const GREY_TEXTURE: &str = "var data: texture_storage_2d<r8unorm, write>";

fn create_source(header: &str, declaration: &str) -> String {
    format!(
        "//! workgroups = [1]\n//! bind.data = {{ {header} }}\nstruct Item {{ weight: f32, count: u32 }}\n@group(0) @binding(0) {declaration};\n@compute @workgroup_size(1) fn main() {{}}"
    )
}

/// The numbers that `declaration` gets from a file, or the error.
fn load_numbers(declaration: &str, file_name: &str, bytes: &[u8]) -> Result<Vec<f64>, String> {
    let file =
        DataFile::decode(file_name, bytes.into(), "data", DEFAULT_MAX_BYTES).map_err(|error| error.to_string())?;
    let setup = Setup { files: [("data".into(), Arc::new(file))].into(), ..Setup::default() };
    let experiment =
        Experiment::new(&create_source("", declaration), Language::Wgsl, &setup).map_err(|error| error.to_string())?;
    Ok(experiment.launch.resources[0].rows().numbers(&experiment.initial[0]))
}

fn load_regression(declaration: &str, file_name: &str) -> Vec<f64> {
    load_numbers(declaration, file_name, &std::fs::read(get_regression_path(&format!("data/{file_name}"))).unwrap())
        .unwrap()
}

fn create_npy(dtype: &str, is_fortran_order: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran_order { "True" } else { "False" };
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
}

fn create_npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, npy) in arrays {
        let options = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Deflated)
            .large_file(true);
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive.write_all(npy).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn regression_files_give_their_values() {
    let divide = |values: [f64; 4], scale: f64| values.map(|value| value / scale);
    assert_eq!(load_regression(GREY_TEXTURE, "float32_above_one.npy"), divide([0.0, 64.0, 128.0, 255.0], 255.0));
    assert_eq!(load_regression(GREY_TEXTURE, "uint8_dark.npy"), divide([0.0, 1.0, 1.0, 0.0], 255.0));
    assert_eq!(
        load_regression(FLOATS, "gray16.png"),
        divide([0.0, 200.0, 1000.0, 4095.0], 65535.0).map(|value| f64::from(value as f32))
    );
    assert_eq!(load_regression(WORDS, "gray16.png"), [0.0, 200.0, 1000.0, 4095.0]);
    assert_eq!(load_regression(FLOATS, "fortran_order.npy"), [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]);
    let pixels = [[200, 100, 50, 0], [200, 100, 50, 3]].map(|pixel| f64::from(u32::from_le_bytes(pixel)));
    assert_eq!(load_regression(WORDS, "translucent.png")[..2], pixels);
}

#[test]
fn arrays_load_in_any_order_and_byte_order() {
    let load = |declaration, npy: Vec<u8>| load_numbers(declaration, "a.NPY", &npy).unwrap();
    assert_eq!(load(FLOATS, create_npy(">f4", false, "1,", &1.5f32.to_be_bytes())), [1.5]);
    assert_eq!(load(FLOATS, create_npy("<f8", false, "", &0.5f64.to_le_bytes())), [0.5]);
    assert_eq!(load(WORDS, create_npy(">i2", false, "2,", &[1, 0, 0, 1])), [256.0, 1.0]);
    assert_eq!(load(WORDS, create_npy("|b1", false, "2,", &[1, 0])), [1.0, 0.0]);
    let indices: Vec<u8> = (0..12).collect();
    assert_eq!(
        load(WORDS, create_npy("|u1", true, "2, 3, 2", &indices)),
        [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11].map(f64::from)
    );
}

#[test]
fn the_dtype_alone_decides_scaling() {
    let load =
        |declaration, dtype, data: &[u8]| load_numbers(declaration, "a.npy", &create_npy(dtype, false, "1,", data));
    assert_eq!(load(GREY_TEXTURE, "<u2", &[255, 255]), Ok(vec![1.0]));
    assert_eq!(load(GREY_TEXTURE, "<u2", &[1, 0]), Ok(vec![0.0]));
    assert_eq!(load(GREY_TEXTURE, "<i8", &51i64.to_le_bytes()), Ok(vec![0.2]));
    assert_eq!(load(GREY_TEXTURE, "|b1", &[1]), Ok(vec![1.0]));
    assert_eq!(load(FLOATS, "|u1", &[200]), Ok(vec![200.0]));
    assert!(load(GREY_TEXTURE, "<f4", &200f32.to_le_bytes()).unwrap_err().contains("unorm8 takes floats from 0 to 1"));
}

#[test]
fn an_archive_gives_its_only_array_or_the_one_named_like_the_binding() {
    let create_array = |value: u8| create_npy("|u1", false, "1,", &[value]);
    let load = |arrays: &[_]| load_numbers(WORDS, "a.npz", &create_npz(arrays));
    assert_eq!(load(&[("arr_0", create_array(1))]), Ok(vec![1.0]));
    assert_eq!(load(&[("other", create_array(1)), ("data", create_array(2))]), Ok(vec![2.0]));
    assert!(load(&[("x", create_array(1)), ("y", create_array(2))]).unwrap_err().contains("it has: x, y"));
}

#[test]
fn tables_load_as_people_save_them() {
    for text in [
        "1.5,2\n-3e0,4\n",
        "\u{feff}1.5,2\r\n-3,4",
        "Results 2026\n\nweight,count\n1.5, 2,\n,,\n\"-3\",\"4\"\n",
        "# saved by NumPy 2\n1.5,2\n-3,4\n",
        "weight;count\n1.5;2\n-3;4\n",
        "1.5\t2\n-3\t4\n",
    ] {
        assert_eq!(load_numbers(ITEMS, "a.csv", text.as_bytes()), Ok(vec![1.5, 2.0, -3.0, 4.0]), "{text:?}");
    }
}

#[test]
fn a_file_that_does_not_fit_is_refused_with_the_cause() {
    for (declaration, file_name, bytes, expected) in [
        (FLOATS, "a.bin", vec![0; 6], "6 bytes, but the binding has 8"),
        (FLOATS, "a.bin", Vec::new(), "empty"),
        (FLOATS, "a.npy", b"1,2,3".into(), "not a whole `.npy` file"),
        (FLOATS, "a.npy", create_npy("<f4", false, "2,", &[0; 4]), "needs 8 bytes of data, and it has 4"),
        (FLOATS, "a.npy", create_npy("<f4", false, "99999999999, 99999999999, 9", &[0; 4]), "not a whole `.npy` file"),
        (FLOATS, "a.npy", create_npy("<c8", false, "1,", &[0; 8]), "dtype is '<c8'"),
        (FLOATS, "a.npz", b"PK".into(), "not a whole `.npz` file"),
        (FLOATS, "a.png", b"\x89PNG".into(), "not a whole PNG file"),
        (FLOATS, "a.jpg", vec![0; 4], "must be a PNG file"),
        (
            ITEMS,
            "a.npy",
            create_npy("|i1", false, "2, 2", &[0, 0, 255, 255]),
            "-1 for `data[1].count`, which has type u32",
        ),
        (ITEMS, "a.csv", b"1,2.5".into(), "2.5 for `data[0].count`"),
        (FLOATS, "a.csv", b"1e39".into(), "which has type f32"),
        (ITEMS, "a.csv", b"1,2\n\n3,n/a".into(), "line 3, column 2 is `n/a`"),
        (ITEMS, "a.csv", b"1,5;2\n".into(), "`1,5`, which is not a number"),
        (FLOATS, "a.csv", b"1 2\n3 4\n".into(), "`1 2`, which is not a number"),
        (FLOATS, "a.csv", b"x,y\n#DIV/0!,2\n3,4\n".into(), "line 2, column 1 is `#DIV/0!`"),
        (FLOATS, "a.csv", b"x\nNA\n3\n".into(), "line 2, column 1 is `NA`"),
        (FLOATS, "a.csv", b"1,,2\n".into(), "line 1, column 2"),
        (FLOATS, "a.csv", b"1,2\n3\n".into(), "line 2 has 1 numbers, and the first row has 2"),
        (FLOATS, "a.csv", b",x\n0,1.5\n".into(), "`index=False`"),
        (FLOATS, "a.csv", b"\xff\xfe1\0".into(), "save it as UTF-8"),
    ] {
        let error = load_numbers(declaration, file_name, &bytes).unwrap_err();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

#[test]
fn every_format_that_is_saved_loads_again() {
    for (declaration, header, file_names) in [
        (ITEMS, "len = 3, range = [0, 9]", &["a.npy", "a.npz", "a.csv", "a.tsv", "a.bin"][..]),
        (FLOATS, "value = [0.1, -0.0, 1e-30, inf]", &["a.npy", "a.csv"]),
        (GREY_TEXTURE, "size = [3, 2], fill = \"random\"", &["a.npy", "a.csv", "a.png"]),
    ] {
        let saved = experiment(&create_source(header, declaration));
        let (resource, contents) = (&saved.launch.resources[0], &saved.initial[0]);
        for file_name in file_names {
            let file = resource.encode_file(file_name, contents).unwrap();
            assert_eq!(
                load_numbers(declaration, file_name, &file),
                Ok(resource.rows().numbers(contents)),
                "{file_name}"
            );
        }
    }
}
