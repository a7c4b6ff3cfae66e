//! Holding facts against one installation's headers.

use anyhow::{Context, Result};
use rocprof_rocm::facts::{self, Fact, Header, Relation};
use rocprof_rocm::release::{Family, Release, SdkVersion};
use rocprof_rocm::sdk::abi::Abi;

use crate::compiler::{Includes, evaluate};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Holds,
    /// These headers are too old to have the declaration.
    NotDeclared,
    Wrong(String),
}

/// The facts for an SDK like ROCm 7.0's. Only the SDK's own facts depend on that choice.
pub fn usual_facts() -> Result<Vec<Fact>> {
    Ok(facts::all(Abi::of(SdkVersion(1, 0, 0), false)?))
}

/// The facts of one header, each with what `includes` say of it.
pub fn check(includes: &Includes, header: Header) -> Result<Vec<(Fact, Verdict)>> {
    let mut may_lack = matches!(
        header,
        Header::NewerHsa | Header::NewerAqlprofile | Header::NewerKfd
    );
    let mut facts = usual_facts()?;
    if header == Header::Sdk {
        let (version, abi) = sdk_of(includes)?;
        facts = facts::all(abi);
        // Some records had other names then. The unit tests hold those versions' layouts.
        may_lack = Release::of_sdk(version).family == Family::Rocm6;
    }
    facts.retain(|fact| fact.header == header);
    let verdicts = judge(includes, &facts, may_lack)?;
    Ok(facts.into_iter().zip(verdicts).collect())
}

fn sdk_of(includes: &Includes) -> Result<(SdkVersion, Abi)> {
    let values = evaluate(
        includes,
        &[
            "ROCPROFILER_VERSION_MAJOR",
            "ROCPROFILER_VERSION_MINOR",
            "ROCPROFILER_VERSION_PATCH",
            "sizeof(&rocprofiler_configure_callback_dispatch_counting_service)",
        ],
    )?;
    let number = |index: usize| {
        values[index]
            .map(|value| value as u32)
            .context("no version")
    };
    let version = SdkVersion(number(0)?, number(1)?, number(2)?);
    Ok((version, Abi::of(version, values[3].is_none())?))
}

/// Unless the headers `may_lack` a fact, one that they do not declare is wrong.
pub fn judge(includes: &Includes, facts: &[Fact], may_lack: bool) -> Result<Vec<Verdict>> {
    let mut tables: Vec<&str> = facts
        .iter()
        .filter_map(|fact| Some(fact.entry_of?.0))
        .collect();
    tables.sort_unstable();
    tables.dedup();
    let sizes: Vec<String> = tables
        .iter()
        .map(|table| format!("sizeof({table})"))
        .collect();
    let expressions = facts.iter().map(|fact| &fact.expression).chain(&sizes);
    let values = evaluate(
        includes,
        &expressions.map(String::as_str).collect::<Vec<_>>(),
    )?;
    let (values, sizes) = values.split_at(facts.len());

    let is_past_table = |(table, offset): (&str, usize)| {
        let size = tables
            .binary_search(&table)
            .ok()
            .and_then(|index| sizes[index]);
        size.is_some_and(|size| offset as i64 >= size)
    };
    let verdict = |(fact, theirs): (&Fact, &Option<i64>)| {
        let Fact {
            name,
            value,
            expression,
            relation,
            ..
        } = fact;
        let Some(theirs) = theirs else {
            return match may_lack || fact.entry_of.is_some_and(is_past_table) {
                true => Verdict::NotDeclared,
                false => Verdict::Wrong(format!("{name}: {expression} does not compile")),
            };
        };
        let holds = match relation {
            Relation::Equal => value == theirs,
            Relation::AtMost => value <= theirs,
            Relation::AtLeast => value >= theirs,
        };
        match holds {
            true => Verdict::Holds,
            false => Verdict::Wrong(format!("{name} is {value}, but {expression} is {theirs}")),
        }
    };
    Ok(facts.iter().zip(values).map(verdict).collect())
}
