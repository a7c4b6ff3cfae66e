//! The items that rocprofv3's CSV files become.

use crate::reading::{read, read_in_full};

const TIMES: &str = "Start_Timestamp,End_Timestamp";

#[test]
fn the_rows_of_a_dispatch_are_gathered_however_they_are_sorted() {
    let file = format!(
        "Dispatch_Id,Kernel_Name,Grid_Size,Workgroup_Size,Counter_Name,Counter_Value,{TIMES}
         1,fill,640,64,SQ_WAVES,10,100,150
         2,copy,64,64,SQ_WAVES,1,200,210
         1,fill,640,64,TCC_HIT,7.5,100,150
         2,copy,64,64,TCC_HIT,,200,210"
    );
    insta::assert_snapshot!(read(&[("7_counter_collection.csv", &file)]).unwrap().0, @r"
    start of process 0
    100..150 fill x10 SQ_WAVES=Some(10.0) TCC_HIT=Some(7.5)
    200..210 copy x1 SQ_WAVES=Some(1.0) TCC_HIT=None
    end of process 0
    ");
}

#[test]
fn only_the_first_pass_gives_calls_and_times() {
    let pass = |counter: &str| {
        format!(
            "Kernel_Name,Grid_Size,Counter_Name,Counter_Value,{TIMES}\nfill,4,{counter},8,100,150"
        )
    };
    let (items, summary) = read(&[
        ("pmc_1/7_counter_collection.csv", &pass("SQ_WAVES")),
        ("pmc_2/9_counter_collection.csv", &pass("TCC_HIT")),
    ])
    .unwrap();
    assert!(
        items.contains("100..150 fill x4 SQ_WAVES")
            && items.contains("counters of fill x4 TCC_HIT")
    );
    let [fill] = summary.totals.kernels.all() else {
        panic!("not one kernel")
    };
    assert_eq!((fill.calls(), fill.durations.sum), (1, 50));
    assert_eq!(
        Vec::from_iter(fill.counters.all().into_values()),
        [8.0, 8.0]
    );
}

#[test]
fn a_process_starts_again_whenever_the_rows_return_to_it() {
    let owner = "Process_Id,Hostname";
    let kernels = format!(
        "Kernel_Name,Grid_Size_X,Grid_Size_Y,Workgroup_Size_X,{TIMES},{owner}
         a,65,3,64,100,150,7,node1
         b,64,1,64,0,0,8,node1"
    );
    let calls = format!(
        "Function,{TIMES},{owner}
         __hipPushCallConfiguration,80,81,7,node1
         hipLaunchKernel,90,95,7,node1"
    );
    let files = [
        ("run_kernel_trace.csv", &*kernels),
        ("run_hip_api_trace.csv", &calls),
    ];
    let (items, summary) = read(&files).unwrap();
    insta::assert_snapshot!(items, @r"
    start of process 0
    100..150 a x6
    end of process 0
    start of process 1
    untimed b x1
    end of process 1
    start of process 0
    80..81 HIP_COMPILER_API_EXT __hipPushCallConfiguration
    90..95 HIP_RUNTIME_API_EXT hipLaunchKernel
    end of process 0
    ");
    assert!(summary.input_notes[0].starts_with("rows whose start or end is 0 or empty"));
}

#[test]
fn registers_that_only_the_counter_file_has_reach_the_kernel() {
    let trace = format!("Kernel_Name,Grid_Size_X,{TIMES}\nfill,64,100,150");
    let counters =
        "Kernel_Name,Grid_Size,VGPR_Count,Counter_Name,Counter_Value\nfill,64,24,SQ_WAVES,1";
    let (_, summary) = read(&[
        ("7_kernel_trace.csv", &trace),
        ("7_counter_collection.csv", counters),
    ])
    .unwrap();
    let [fill] = summary.totals.kernels.all() else {
        panic!("not one kernel")
    };
    assert_eq!(
        (fill.calls(), fill.kernel.registers.unwrap().vgprs),
        (1, 24)
    );
}

#[test]
fn the_statistics_of_two_processes_join_as_their_calls_would() {
    let header = "Name,Calls,TotalDurationNs,MinNs,MaxNs,StdDev";
    // Of 10, 20 and 30, and of 40, 50 and 60.
    let files = [
        format!("{header}\nfill,3,60,10,30,10"),
        format!("{header}\nfill,3,150,40,60,10"),
    ];
    let (_, summary) = read(&[
        ("1_kernel_stats.csv", &files[0]),
        ("2_kernel_stats.csv", &files[1]),
    ])
    .unwrap();
    let all = summary.totals.kernels.all()[0].durations;
    assert_eq!(
        (all.calls, all.min, all.max, all.variance()),
        (6, 10, 60, 350.0)
    );
}

#[test]
fn a_refusal_names_the_file_the_line_and_the_cause() {
    let refusal = |row: &str| {
        let file = format!("Kernel_Name,Grid_Size_X,{TIMES}\nfill,64,100,150\n{row}");
        read(&[("7_kernel_trace.csv", &file)]).err().unwrap()
    };
    insta::assert_snapshot!(
        [
            "fill,64,1.8E+15,1.8E+15",
            "fill,many,200,250",
            "fill,64,200"
        ]
        .map(refusal)
        .join("\n")
    );
}

#[test]
fn a_later_pass_has_its_own_times_and_the_first_one_s_gpu() {
    let pass = |counter: &str, times: &str| {
        format!(
            "Dispatch_Id,Agent_Id,Kernel_Name,Grid_Size,Counter_Name,Counter_Value,{TIMES}
             3,Agent 1,fill,4,{counter},8,{times}"
        )
    };
    let agents = "Node_Id,Logical_Node_Id,Agent_Type,Cu_Count,Num_Xcc,Device_Id,Name
                  0,0,CPU,8,1,0,EPYC
                  1,1,GPU,304,8,0,gfx942";
    let (items, _) = read_in_full(&[
        ("pass_10/n1/5_counter_collection.csv", &pass("C", "0,0")),
        ("pass_2/n1/9_counter_collection.csv", &pass("B", "900,970")),
        ("pass_1/n1/7_counter_collection.csv", &pass("A", "100,150")),
        ("pass_1/n1/7_agent_info.csv", agents),
    ]);
    insta::assert_snapshot!(items, @r"
    start of process 0
    GPU 0 (gfx942): cu_count=304 num_xcc=8
    100..150 fill x4 A=Some(8.0), id 3 on GPU 0 (gfx942)
    900..970 counters of fill x4 B=Some(8.0), id 3 on GPU 0 (gfx942)
    0..0 counters of fill x4 C=Some(8.0), id 3 on GPU 0 (gfx942)
    ");
}

#[test]
fn kernels_copies_and_calls_keep_their_correlation_ids() {
    let ids = "Correlation_Id,Thread_Id,Stream_Id";
    let kernels = format!("Kernel_Name,Grid_Size_X,{TIMES},{ids}\nfill,1,100,150,12,77,2");
    let calls = format!("Function,{TIMES},{ids}\nhipLaunchKernel,90,95,12,77,");
    let copies = format!("Direction,{TIMES},{ids}\nMEMORY_COPY_HOST_TO_DEVICE,50,60,11,,2");
    let (items, _) = read_in_full(&[
        ("7_kernel_trace.csv", &kernels),
        ("7_hip_api_trace.csv", &calls),
        ("7_memory_copy_trace.csv", &copies),
    ]);
    insta::assert_snapshot!(items, @r"
    start of process 0
    Agent:
    100..150 fill x1, id 12, correlation 12, thread 77, stream 2 on Agent
    50..60 MEMORY_COPY MEMORY_COPY_HOST_TO_DEVICE, correlation 11
    90..95 HIP_RUNTIME_API_EXT hipLaunchKernel, correlation 12, thread 77
    ");
}
