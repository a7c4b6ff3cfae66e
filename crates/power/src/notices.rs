//! The codes of the sampler's notices. They go into run.json, so none may be renamed.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum NoticeCode {
    /// A GPU's sensors could never be read.
    PowerUnavailable,
    /// A GPU's table is missing or not known, so its readings are hwmon's.
    PowerFromHwmon,
}
