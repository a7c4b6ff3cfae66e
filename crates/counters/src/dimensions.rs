//! The dimensions along which a counter has instances.

/// From the outermost to the innermost, which is the order that numbers a counter's instances.
pub const DIMENSIONS: [&str; 6] = [
    "DIMENSION_XCC",
    "DIMENSION_AID",
    "DIMENSION_SHADER_ENGINE",
    "DIMENSION_SHADER_ARRAY",
    "DIMENSION_WGP",
    "DIMENSION_INSTANCE",
];

/// Where a value is in each of the dimensions that it has.
pub type Position = [Option<u32>; DIMENSIONS.len()];

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is not a dimension; there are {all}", all = DIMENSIONS.join(", "))]
pub struct UnknownDimension(String);

/// A dimension's index in [`DIMENSIONS`]. Letter case and the prefix do not matter.
pub fn axis_of(name: &str) -> Result<usize, UnknownDimension> {
    let upper_case = name.to_ascii_uppercase();
    let bare = upper_case.trim_start_matches("DIMENSION_");
    DIMENSIONS
        .iter()
        .position(|known| known.trim_start_matches("DIMENSION_") == bare)
        .ok_or_else(|| UnknownDimension(name.to_owned()))
}
