//! NumPy's `.npy` arrays and `.npz` archives.

use std::io::{self, Cursor, Read, Write};

use half::f16;
use npyz::{DType, Deserialize, NpyFile, Order, Serialize, TypeChar, WriteOptions, WriterBuilder};

use super::{create_too_large_error, get_max_file_bytes};
use crate::launch::{Layout, Number, NumberArray, Resource, Scaling};
use crate::{Error, Result};

fn read_values<T: Deserialize>(file: NpyFile<&[u8]>, widen: fn(T) -> f64) -> io::Result<Vec<f64>> {
    file.data::<T>().map_err(io::Error::other)?.map(|value| value.map(widen)).collect()
}

pub fn decode_npy(bytes: &[u8], max_launch_bytes: u64) -> Result<NumberArray> {
    let create_error =
        |cause: &dyn std::fmt::Display| Error::input(format!("this is not a whole `.npy` file: {cause}"));
    let mut data = bytes;
    let header = npyz::NpyHeader::from_reader(&mut data).map_err(|error| create_error(&error))?;
    let (shape, dtype) = (header.shape().to_vec(), header.dtype());
    let create_dtype_error =
        || Error::input(format!("the array's dtype is {}, not an integer, float or bool type", dtype.descr()));
    let DType::Plain(element) = &dtype else { return Err(create_dtype_error()) };
    let is_number = matches!(element.type_char(), TypeChar::Float | TypeChar::Int | TypeChar::Uint | TypeChar::Bool);
    if !is_number {
        return Err(create_dtype_error());
    }
    let expected_bytes = shape.iter().fold(element.size_field(), |total, &len| total.saturating_mul(len));
    if expected_bytes != data.len() as u64 {
        return Err(create_error(&format!(
            "its shape needs {expected_bytes} bytes of data, and it has {}",
            data.len()
        )));
    }
    if header.len() > max_launch_bytes {
        return Err(create_too_large_error());
    }
    let (is_fortran_order, strides) = (header.order() == Order::Fortran, header.strides().to_vec());
    let file = NpyFile::with_header(header, data);
    let (values, scaling) = match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 2) => (read_values::<f16>(file, f64::from), Scaling::None),
        (TypeChar::Float, 4) => (read_values::<f32>(file, f64::from), Scaling::None),
        (TypeChar::Float, 8) => (read_values::<f64>(file, f64::from), Scaling::None),
        (TypeChar::Bool, 1) => (read_values::<bool>(file, f64::from), Scaling::None),
        (TypeChar::Uint, 1) => (read_values::<u8>(file, f64::from), Scaling::FullScale(u8::MAX.into())),
        (TypeChar::Uint, 2) => (read_values::<u16>(file, f64::from), Scaling::FullScale(u16::MAX.into())),
        (TypeChar::Uint, 4) => (read_values::<u32>(file, f64::from), Scaling::StoredIntegers),
        (TypeChar::Uint, 8) => (read_values::<u64>(file, |value| value as f64), Scaling::StoredIntegers),
        (TypeChar::Int, 1) => (read_values::<i8>(file, f64::from), Scaling::FullScale(i8::MAX.into())),
        (TypeChar::Int, 2) => (read_values::<i16>(file, f64::from), Scaling::FullScale(i16::MAX.into())),
        (TypeChar::Int, 4) => (read_values::<i32>(file, f64::from), Scaling::StoredIntegers),
        (TypeChar::Int, 8) => (read_values::<i64>(file, |value| value as f64), Scaling::StoredIntegers),
        _ => return Err(create_dtype_error()),
    };
    let mut values = values.map_err(|error| create_error(&error))?;
    if is_fortran_order {
        let get_file_index = |row_major_index: u64| {
            let axes = shape.iter().zip(&strides).rev();
            axes.fold((row_major_index, 0), |(rest, index), (len, stride)| (rest / len, index + rest % len * stride)).1
        };
        values = (0..values.len() as u64).map(|index| values[get_file_index(index) as usize]).collect();
    }
    Ok(NumberArray { shape, values, scaling })
}

/// The archive's only array, or else the one named like `binding`.
pub fn decode_npz(bytes: &[u8], binding: &str, max_launch_bytes: u64) -> Result<NumberArray> {
    let create_error =
        |cause: &dyn std::fmt::Display| Error::input(format!("this is not a whole `.npz` file: {cause}"));
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| create_error(&error))?;
    let names: Vec<String> =
        archive.file_names().flatten().filter_map(|name| Some(name.strip_suffix(".npy")?.into())).collect();
    let Some(name) = names.iter().find(|&name| names.len() == 1 || name == binding) else {
        return Err(Error::input(format!("the archive has {} arrays, and none is called `{binding}`", names.len()))
            .note(format!("it has: {}", names.join(", ")))
            .note(format!("save it with `numpy.savez(file, {binding}=array)`")));
    };
    let (mut npy, max_bytes) = (Vec::new(), get_max_file_bytes(max_launch_bytes));
    let entry = archive.by_name(&format!("{name}.npy")).map_err(|error| create_error(&error))?;
    if entry.size() > max_bytes {
        return Err(create_too_large_error());
    }
    entry.take(max_bytes).read_to_end(&mut npy).map_err(|error| create_error(&error))?;
    decode_npy(&npy, max_launch_bytes)
}

pub fn encode_npz(array_name: &str, npy: &[u8]) -> Result<Vec<u8>> {
    let write_archive = || -> io::Result<Vec<u8>> {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file(format!("{array_name}.npy"), zip::write::SimpleFileOptions::default())?;
        archive.write_all(npy)?;
        Ok(archive.finish()?.into_inner())
    };
    write_archive().map_err(|error| Error::input(format!("cannot encode the archive: {error}")))
}

impl Resource {
    /// `contents` as a `.npy` file, shaped like the type. Numbers of mixed types become `float64`.
    pub fn encode_npy(&self, contents: &[u8]) -> Result<Vec<u8>> {
        let file = match self.layout.kinds()[..] {
            [Number::U32] => self.write_npy("<u4", contents, |value| value as u32),
            [Number::I32] => self.write_npy("<i4", contents, |value| value as i32),
            [Number::U16] => self.write_npy("<u2", contents, |value| value as u16),
            [Number::I16] => self.write_npy("<i2", contents, |value| value as i16),
            [Number::U8] => self.write_npy("|u1", contents, |value| value as u8),
            [Number::I8] => self.write_npy("|i1", contents, |value| value as i8),
            [Number::F16] => self.write_npy("<f2", contents, f16::from_f64),
            [_] => self.write_npy("<f4", contents, |value| value as f32),
            _ => self.write_npy("<f8", contents, |value| value),
        };
        file.map_err(|error| Error::input(format!("cannot encode `{}` as an array: {error}", self.name)))
    }

    fn write_npy<T: Serialize>(&self, dtype: &str, contents: &[u8], narrow: fn(f64) -> T) -> io::Result<Vec<u8>> {
        let (mut shape, mut inner) = (Vec::new(), &self.layout);
        while let Layout::List { element, len, .. } = inner {
            shape.push(*len);
            inner = element;
        }
        shape.extend(matches!(inner, Layout::Struct(_)).then(|| inner.count()));
        let (mut file, dtype) = (Vec::new(), DType::Plain(dtype.parse().map_err(io::Error::other)?));
        let mut writer = WriteOptions::new().dtype(dtype).shape(&shape).writer(&mut file).begin_nd()?;
        let mut result = Ok(());
        self.layout.each(0, &mut |offset, number| {
            if result.is_ok() {
                result = writer.push(&narrow(number.read(&contents[offset..])));
            }
        });
        result.and_then(|()| writer.finish()).map(|()| file)
    }
}
