fn main() -> Result<(), Box<dyn std::error::Error>> {
    let optimized = kerf::optimize(&std::fs::read_to_string("answer.wgsl")?, &kerf::Options::default())?;
    Ok(std::fs::write(std::env::var("OUT_DIR")? + "/answer.wgsl", optimized.wgsl())?)
}
