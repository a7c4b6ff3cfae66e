//! Our layouts against each version's own.
//!
//! layouts.tsv has sizes, offsets and values as a C compiler finds them in that version's headers.
//! captured.tsv has records that real SDKs passed to a client built with their headers, each with
//! the fields that this client read from it.

use std::mem::offset_of;

use crate::release::SdkVersion;
use crate::sdk::abi::*;
use crate::sdk::layout::*;

fn version(text: &str) -> SdkVersion {
    let numbers: Vec<u32> = text
        .split(['.', '-'])
        .take(3)
        .map(|part| part.parse().unwrap())
        .collect();
    SdkVersion(numbers[0], numbers[1], numbers[2])
}

fn ours(abi: Abi, what: &str, measured: impl Fn(&str) -> Option<usize>) -> usize {
    match what
        .trim_start_matches("callback_tracing_")
        .trim_start_matches("code_object_")
    {
        "record_t" => (abi.tracing_kind + 24).min(TRACING_SIZE),
        "record_t.thread_id" => TRACING_THREAD,
        "record_t.kind" => abi.tracing_kind,
        "record_t.operation" => abi.tracing_kind + TRACING_OPERATION,
        "record_t.phase" => abi.tracing_kind + TRACING_PHASE,
        "record_t.payload" => abi.tracing_kind + TRACING_PAYLOAD,
        "kernel_dispatch_data_t.start_timestamp" => DISPATCH_START,
        "kernel_dispatch_data_t.end_timestamp" => DISPATCH_END,
        "kernel_dispatch_data_t.dispatch_info" => DISPATCH_INFO,
        "kernel_dispatch_info_t" => INFO_SIZE,
        "kernel_dispatch_info_t.agent_id" => INFO_AGENT,
        "kernel_dispatch_info_t.queue_id" => INFO_QUEUE,
        "kernel_dispatch_info_t.kernel_id" => INFO_KERNEL,
        "kernel_dispatch_info_t.dispatch_id" => INFO_DISPATCH,
        "kernel_dispatch_info_t.private_segment_size" => INFO_SCRATCH,
        "kernel_dispatch_info_t.group_segment_size" => INFO_LDS,
        "kernel_dispatch_info_t.workgroup_size" => INFO_WORKGROUP,
        "kernel_dispatch_info_t.grid_size" => INFO_GRID,
        "kernel_dispatch_info_t.reserved_padding" => INFO_USED,
        "kernel_symbol_register_data_t.kernel_id" => SYMBOL_KERNEL,
        "kernel_symbol_register_data_t.kernel_name" => SYMBOL_NAME,
        "kernel_symbol_register_data_t.kernel_object" => SYMBOL_OBJECT,
        "kernel_symbol_register_data_t.group_segment_size" => SYMBOL_LDS,
        "kernel_symbol_register_data_t.sgpr_count" => SYMBOL_SGPRS,
        "kernel_symbol_register_data_t.arch_vgpr_count" => SYMBOL_VGPRS,
        "kernel_symbol_register_data_t.accum_vgpr_count" => SYMBOL_AGPRS,
        "dispatch_counting_service_data_t" => measured(what).unwrap().min(COUNTING_SIZE),
        "dispatch_counting_service_data_t.dispatch_info" => {
            Dispatch::offset_in_counting(measured("dispatch_counting_service_data_t").unwrap())
        }
        "counter_record_t" => abi.value_size,
        "counter_record_t.id" => VALUE_INSTANCE,
        "counter_record_t.counter_value" => VALUE_VALUE,
        "counter_record_t.dispatch_id" => VALUE_DISPATCH,
        "agent_v0_t" => measured(what).unwrap().max(AGENT_SIZE),
        "agent_v0_t.id" => AGENT_ID,
        "agent_v0_t.type" => AGENT_TYPE,
        "agent_v0_t.family_id" => AGENT_FAMILY,
        "agent_v0_t.gpu_id" => AGENT_GPU_ID,
        "agent_v0_t.name" => AGENT_NAME,
        "agent_v0_t.product_name" => AGENT_PRODUCT,
        "counter_info_v0_t" => size_of::<CounterInfo>(),
        "counter_info_v0_t.name" => offset_of!(CounterInfo, name),
        "counter_info_v0_t.description" => offset_of!(CounterInfo, description),
        "counter_info_v0_t.block" => offset_of!(CounterInfo, block),
        "counter_info_v0_t.expression" => offset_of!(CounterInfo, expression),
        "counter_info_v0_t.is_constant" => 8 * offset_of!(CounterInfo, _flags),
        "counter_record_dimension_info_t" => size_of::<DimensionInfo>(),
        "counter_record_dimension_info_t.name" => offset_of!(DimensionInfo, name),
        "counter_record_dimension_info_t.instance_size" => offset_of!(DimensionInfo, size),
        "counter_record_dimension_info_t.id" => offset_of!(DimensionInfo, id),
        "tool_configure_result_t" => size_of::<Configured>(),
        "tool_configure_result_t.initialize" => offset_of!(Configured, initialize),
        "tool_configure_result_t.finalize" => offset_of!(Configured, finalize),
        "CALLBACK_PHASE_ENTER" | "CALLBACK_PHASE_LOAD" => PHASE_BEGIN as usize,
        "CALLBACK_PHASE_EXIT" => PHASE_END as usize,
        "KERNEL_DISPATCH_ENQUEUE" => ENQUEUE as usize,
        "KERNEL_DISPATCH_COMPLETE" => COMPLETE as usize,
        "CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER" => KERNEL_SYMBOL as usize,
        "AGENT_TYPE_GPU" => AGENT_TYPE_GPU as usize,
        "AGENT_INFO_VERSION_0" | "COUNTER_INFO_VERSION_0" => FIRST_VERSION as usize,
        "COUNTER_FLAG_NONE" => REPLACE_DEFINITIONS as usize,
        other => panic!("{other} is not checked"),
    }
}

#[test]
fn every_layout_is_that_of_each_version_s_headers() {
    let rows: Vec<Vec<&str>> = include_str!("layouts.tsv")
        .lines()
        .map(|line| line.split('\t').collect())
        .collect();
    let mut checked = 0;
    for (column, name) in rows[0].iter().enumerate().skip(1) {
        let measured = |what: &str| rows.iter().find(|row| row[0] == what)?[column].parse().ok();
        let abi = Abi::of(
            version(name),
            measured("has the old counting service").is_some(),
        )
        .unwrap();
        for what in rows[1..rows.len() - 1]
            .iter()
            .map(|row| row[0])
            .filter(|what| measured(what).is_some())
        {
            assert_eq!(
                Some(ours(abi, what, measured)),
                measured(what),
                "{what} in {name}"
            );
            checked += 1;
        }
    }
    assert!(checked > 450, "{checked}");
}

/// Each record's SDK version, kind, fields and bytes.
fn captured() -> impl Iterator<Item = (SdkVersion, &'static str, Vec<u64>, Vec<u8>)> {
    include_str!("captured.tsv").lines().map(|line| {
        let [sdk, kind, fields, hex] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let bytes = (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        (
            version(sdk),
            kind,
            fields
                .split(' ')
                .map(|field| field.parse().unwrap())
                .collect(),
            bytes.collect(),
        )
    })
}

fn decode(abi: Abi, kind: &str, first: u64, bytes: &[u8]) -> Result<Vec<u64>, Misfit> {
    let info = |record: Dispatch| {
        let small = [record.scratch_bytes, record.lds_bytes]
            .into_iter()
            .chain(record.workgroup)
            .chain(record.grid);
        [record.agent, record.queue, record.kernel, record.id]
            .into_iter()
            .chain(small.map(u64::from))
    };
    match kind {
        "tracing" => abi.tracing(bytes, first as u32).map(|record| {
            vec![
                first,
                record.thread,
                record.operation.into(),
                record.phase.into(),
                record.payload as u64,
            ]
        }),
        "dispatch" => {
            Dispatch::traced(bytes).map(|(record, times)| info(record).chain(times).collect())
        }
        "counting" => Dispatch::counted(bytes).map(|record| info(record).collect()),
        "symbol" => Symbol::parse(bytes).map(|record| {
            let small = [
                record.static_lds_bytes,
                record.sgprs,
                record.vgprs,
                record.agprs,
            ]
            .map(u64::from);
            [record.kernel, record.name as u64, record.object]
                .into_iter()
                .chain(small)
                .collect()
        }),
        _ => {
            let mut values = Vec::new();
            abi.values(bytes, first, &mut values)?;
            Ok([first]
                .into_iter()
                .chain(values.iter().flat_map(|(id, value)| [*id, *value as u64]))
                .collect())
        }
    }
}

#[test]
fn records_of_real_sdks_decode_to_what_their_own_headers_read() {
    assert_eq!(captured().count(), 3 * 7);
    for (sdk, kind, fields, bytes) in captured() {
        let abi = Abi::of(sdk, sdk < SdkVersion(0, 5, 0)).unwrap();
        assert_eq!(
            decode(abi, kind, fields[0], &bytes),
            Ok(fields),
            "{kind} of {sdk}"
        );
    }
}

#[test]
fn a_record_that_grew_at_its_end_is_read_and_any_other_change_is_refused() {
    let newer = Abi::of(SdkVersion(1, 9, 0), false).unwrap();
    for (sdk, kind, fields, bytes) in captured() {
        let read = |bytes: &[u8]| decode(newer, kind, fields[0], bytes);
        let resized =
            |size: usize| [&(size as u64).to_le_bytes(), &bytes[8..], &[0xff; 64]].concat();
        match kind {
            "tracing" => assert_eq!(read(&bytes).is_ok(), sdk.0 == 1),
            "values" => assert_eq!(read(&bytes).is_ok(), sdk >= SdkVersion(0, 6, 0)),
            _ if sdk.0 == 1 => {
                assert_eq!(
                    read(&resized(bytes.len() + 64)).as_ref(),
                    Ok(&fields),
                    "{kind}"
                );
                assert!(read(&resized(40)).is_err(), "{kind}");
            }
            _ => {}
        }
    }
    assert!(
        Abi::of(SdkVersion(2, 0, 0), false)
            .unwrap_err()
            .to_string()
            .contains("version 2.0.0")
    );
    assert!(Abi::of(SdkVersion(0, 3, 0), true).is_err());
}
