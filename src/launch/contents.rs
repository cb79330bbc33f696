//! What the buffers and textures hold before a launch.

use super::header::number_text;
use super::{Fill, Launch, Number, Resource};
use crate::{Error, Result};

/// The bytes of each of a launch's resources, in their order.
pub type Contents = Vec<Vec<u8>>;

/// A check holds several copies of a launch's contents, and those must fit a browser's memory.
pub const DEFAULT_MAX_BYTES: u64 = 256 << 20;

/// So many zeros, or an error where memory runs out.
pub fn zeroed<T: Clone + Default>(len: u64) -> Result<Vec<T>> {
    let mut zeros = Vec::new();
    let len = usize::try_from(len).ok().filter(|&len| zeros.try_reserve_exact(len).is_ok());
    zeros.resize(len.ok_or_else(|| Error::input("there is not enough memory for this launch"))?, T::default());
    Ok(zeros)
}

impl Launch {
    /// Makes the contents, unless they would take more than `max_bytes` in all.
    pub fn contents(&self, max_bytes: u64) -> Result<Contents> {
        self.check_size(max_bytes)?;
        self.resources.iter().map(Resource::contents).collect()
    }

    pub fn check_size(&self, max_bytes: u64) -> Result<()> {
        let total = self.resources.iter().fold(0u64, |sum, resource| sum.saturating_add(resource.bytes));
        let mebibytes = |bytes: u64| bytes.div_ceil(1 << 20);
        if let Some(largest) = self.resources.iter().max_by_key(|resource| resource.bytes).filter(|_| total > max_bytes)
        {
            let (name, size, limit) = (&largest.name, mebibytes(largest.bytes), mebibytes(max_bytes));
            let total = mebibytes(total);
            return Err(Error::input(format!("the launch needs {total} MiB, and the limit is {limit} MiB"))
                .label(self.header.place(&format!("bind.{name}")), format!("`{name}` takes {size} MiB"))
                .note("make the launch smaller, or raise the limit with `--max-memory MIB`"));
        }
        Ok(())
    }
}

impl Resource {
    /// The fill, under the file, under the value.
    pub fn contents(&self) -> Result<Vec<u8>> {
        let mut bytes =
            self.file_contents.as_deref().map_or_else(|| self.generate_fill(), |bytes| Ok(bytes.clone()))?;
        self.value.iter().for_each(|placed| placed.number.write(&mut bytes[placed.offset as usize..], placed.value));
        Ok(bytes)
    }

    pub(super) fn generate_fill(&self) -> Result<Vec<u8>> {
        let mut bytes = zeroed(self.bytes)?;
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut index = -1.0;
        if self.fill != Fill::Zero {
            self.layout.each(0, &mut |offset, number| {
                index += 1.0;
                let value = match self.fill {
                    Fill::Random => draw(number, self.range.unwrap_or_else(|| default_range(number)), &mut random),
                    Fill::Number(value) => value,
                    _ => index,
                };
                number.write(&mut bytes[offset..], value);
            });
        }
        Ok(bytes)
    }

    /// Whether this is writable, and `bytes` has a NaN or an infinity.
    pub fn has_non_finite_output(&self, bytes: &[u8]) -> bool {
        let mut is_found = false;
        match self.layout.kinds()[..] {
            _ if !self.writable => {}
            // Padding is zero unless a raw file says otherwise, so it need not be skipped to rule a NaN out.
            [Number::F32] if bytes.as_chunks().0.iter().all(|&word| f32::from_le_bytes(word).is_finite()) => {}
            ref kinds if kinds.iter().any(|kind| matches!(kind, Number::F32 | Number::F16)) => {
                self.layout.each(0, &mut |offset, number| is_found |= !number.read(&bytes[offset..]).is_finite());
            }
            _ => {}
        }
        is_found
    }

    /// Refuses a fill that none of the resource's types can hold. A struct's other members get the nearest value.
    pub(super) fn check_fill(&self) -> Result<()> {
        let kinds = self.layout.kinds();
        let fits = |number: &Number| match (self.fill, self.range) {
            (Fill::Number(value), _) => number.holds(value),
            (_, Some([low, high])) if number.is_integer() => {
                low.ceil() < high && number.holds(low.ceil()) && number.holds(high.ceil() - 1.0)
            }
            (_, Some([low, high])) => number.holds(low) && number.holds(high),
            _ => true,
        };
        let what = match (self.fill, self.range) {
            (Fill::Random, Some([low, high])) => format!("numbers in [{}, {})", number_text(low), number_text(high)),
            (_, Some(_)) => return Err(Error::input("`range` goes with `fill = \"random\"`")),
            (Fill::Number(value), _) => number_text(value),
            _ => return Ok(()),
        };
        let refuse =
            || Error::input(format!("`{}` holds {}, so it cannot be filled with {what}", self.name, kinds[0].name()));
        if kinds.iter().any(fits) { Ok(()) } else { Err(refuse()) }
    }
}

fn default_range(number: Number) -> [f64; 2] {
    let [least, greatest] = number.bounds();
    if number.is_integer() { [0.0, (greatest + 1.0).min(256.0)] } else { [least.max(-1.0), 1.0] }
}

/// Each number takes one draw whatever its type, so a retyped or shortened buffer holds the same values.
fn draw(number: Number, [low, high]: [f64; 2], random: &mut fastrand::Rng) -> f64 {
    let unit = (random.u64(..) >> 11) as f64 / (1u64 << 53) as f64;
    if number.is_integer() {
        return low.ceil() + (unit * (high.ceil() - low.ceil())).floor();
    }
    let value = low + unit * (high - low);
    if number.scale().is_some() || number.round(value) < high { value } else { low }
}
