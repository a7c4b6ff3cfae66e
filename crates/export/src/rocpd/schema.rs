//! The tables of ROCm 7.0's rocpd. Each also has an `id` and a `guid`, and a view under its plain
//! name.

/// A column is an integer unless it is marked: `$` text, `#` a big integer, `.` a real, `{` JSON.
#[rustfmt::skip]
const TABLES: [(&str, &str); 19] = [
    ("string", "$string"),
    ("info_node", "#hash $machine_id $system_name $hostname $release $version $hardware_name \
                   $domain_name"),
    ("info_process", "nid ppid pid #init #fini #start #end $command {environment {extdata"),
    ("info_thread", "nid ppid pid tid $name #start #end {extdata"),
    ("info_agent", "nid pid $type absolute_index logical_index type_index uuid $name $model_name \
                    $vendor_name $product_name $user_name {extdata"),
    ("info_queue", "nid pid $name {extdata"),
    ("info_stream", "nid pid $name {extdata"),
    ("info_pmc", "nid pid agent_id $target_arch event_code instance_id $name $symbol $description \
                  $long_description $component $units $value_type $block $expression is_constant \
                  is_derived {extdata"),
    ("info_code_object", "nid pid agent_id $uri #load_base #load_size #load_delta $storage_type \
                          {extdata"),
    ("info_kernel_symbol", "nid pid code_object_id $kernel_name $display_name kernel_object \
                            kernarg_segment_size kernarg_segment_alignment group_segment_size \
                            private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count \
                            {extdata"),
    ("track", "nid pid tid name_id {extdata"),
    ("event", "category_id stack_id parent_stack_id correlation_id {call_stack {line_info \
               {extdata"),
    ("arg", "event_id position $type $name $value {extdata"),
    ("pmc_event", "event_id pmc_id .value {extdata"),
    ("region", "nid pid tid #start #end name_id event_id {extdata"),
    ("sample", "track_id #timestamp event_id {extdata"),
    ("kernel_dispatch", "nid pid tid agent_id kernel_id dispatch_id queue_id stream_id #start \
                         #end private_segment_size group_segment_size workgroup_size_x \
                         workgroup_size_y workgroup_size_z grid_size_x grid_size_y grid_size_z \
                         region_name_id event_id {extdata"),
    ("memory_copy", "nid pid tid #start #end name_id dst_agent_id dst_address src_agent_id \
                     src_address size queue_id stream_id region_name_id event_id {extdata"),
    ("memory_allocate", "nid pid tid agent_id $type $level #start #end address size queue_id \
                         stream_id event_id {extdata"),
];

pub fn suffix(guid: &str) -> String {
    format!("_{}", guid.replace('-', "_"))
}

fn column(marked: &str) -> String {
    let kind = match marked.as_bytes()[0] {
        b'$' => "TEXT",
        b'#' => "BIGINT",
        b'.' => "REAL",
        b'{' => "JSONB NOT NULL DEFAULT '{}'",
        _ => "INTEGER",
    };
    format!(
        "\"{}\" {kind}",
        marked.trim_start_matches(['$', '#', '.', '{'])
    )
}

/// `guid` is ours, so it needs no quoting.
pub fn definitions(guid: &str) -> String {
    let suffix = suffix(guid);
    let table = |name: &str, columns: String| {
        format!(
            "CREATE TABLE rocpd_{name}{suffix} (id INTEGER PRIMARY KEY, {columns});\n\
             CREATE VIEW rocpd_{name} AS SELECT * FROM rocpd_{name}{suffix};\n"
        )
    };
    let tables = TABLES.map(|(name, columns)| {
        let columns: Vec<String> = columns.split_whitespace().map(column).collect();
        table(
            name,
            format!(
                "guid TEXT NOT NULL DEFAULT '{guid}', {}",
                columns.join(", ")
            ),
        )
    });
    table("metadata", "tag TEXT, value TEXT".to_owned())
        + &format!(
            "INSERT INTO rocpd_metadata{suffix} (tag, value) \
             VALUES ('schema_version', '3'), ('uuid', '{suffix}'), ('guid', '{guid}');\n"
        )
        + &tables.concat()
        + include_str!("views.sql")
}
