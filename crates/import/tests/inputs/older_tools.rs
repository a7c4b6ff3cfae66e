//! The files of rocprof-compute, rocprof and rocprofv2.

use crate::reading::{Folder, gzip, read, read_in_full};

const START: &str = "Dispatch_ID,GPU_ID,Kernel_Name,Grid_Size,Workgroup_Size";
const TIMES: &str = "Start_Timestamp,End_Timestamp";
const SYSTEM: &str = "\
command,gpu_arch,cu_per_gpu,simd_per_cu,gpu_chip_id,max_sclk,max_mclk,hbm_bw,num_xcd
./app -n 'a b',gfx942,304,4,29857,2100,N/A,768.0,1";

#[test]
fn a_workload_gives_its_counters_resources_and_gpu() {
    let counters = format!(
        "{START},LDS_Per_Workgroup,Scratch_Per_Workitem,Arch_VGPR,wave_size,obj,SQ_WAVES,\
         SQC_DCACHE_REQ_READ,A[0],A[1],B[0],B_sum,SQ_ACCUM_PREV_HIRES,wave_size_1,obj_1,\
         Correlation_ID_1,XCC_Index_1,SQ_WAVES_1,SQC_DCACHE_REQ_READ_1,SQ_ACCUM_PREV_HIRES_1,{TIMES}
         36,2,fill.kd,640,64,512,16,8,64,0x7f,10,5,1,2,3,4,9,64,0x7e,0,0,11,6,9,1000.125,1500.9"
    );
    let (items, summary) = read_in_full(&[
        ("pmc_perf.csv", &counters),
        ("SQ_LEVEL_WAVES.csv", "not read"),
        ("sysinfo.csv", SYSTEM),
        (
            "roofline.csv",
            "device,HBMBw,MFMAF8Flops\n0,4000.5,0\n1,4100,0",
        ),
    ]);
    insta::assert_snapshot!(items, @r"
    start of process 0
    GPU 2 (gfx942): cu_count=304 simd_count=1216 num_xcc=1 device_id=29857 max_engine_clk_fcompute=2100 HBMBw=4000.5
    1000..1501 fill x10 SQ_WAVES=Some(10.0) SQC_DCACHE_REQ_READ=Some(5.0) A_sum=Some(3.0) B_sum=Some(4.0) SQC_DCACHE_REQ_READ_1=Some(6.0), id 36, lds 512, scratch 16, vgprs 8 on GPU 2 (gfx942)
    ");
    assert_eq!(summary.command, ["./app", "-n", "a b"]);
    assert!(summary.is_serialised && summary.input_notes.is_empty());
}

#[test]
fn omniperf_s_columns_are_read() {
    let counters =
        "Index,KernelName,gpu-id,grd,wgr,lds,scr,vgpr,fbar,sig,obj,SQ_WAVES,BeginNs,EndNs
                    2,fill,0,128,64,0,0,4,4160,0x0,0x7f,2,100,150";
    let system = "gpu_soc,numCU,numSIMD,sclk,mclk,hbmBW\ngfx90a,104,4,1700,0,1638.4";
    let folder = Folder::with(&[("pmc_perf.csv", counters), ("sysinfo.csv", system)]);
    let [whole, counters, system] = ["DIR", "DIR/pmc_perf.csv", "DIR/sysinfo.csv"]
        .map(|path| folder.read(path, true).unwrap().0);
    insta::assert_snapshot!(whole, @r"
    start of process 0
    GPU 0 (gfx90a): cu_count=104 simd_count=416 max_engine_clk_fcompute=1700
    100..150 fill x2 SQ_WAVES=Some(2.0), id 2, vgprs 4 on GPU 0 (gfx90a)
    ");
    assert!(whole == counters && whole == system);
}

#[test]
fn rounded_times_count_only_where_the_duration_survives() {
    let counters = format!(
        "{START},SQ_WAVES,{TIMES}
         0,0,lost,1,1,1,8.1097E+14,8.1097E+14
         1,0,coarse,1,1,1,8.10970001E+14,8.10970002E+14
         2,0,kept,1,1,1,1.338674223469e+16,1.3386742234700548e+16"
    );
    let (items, summary) = read(&[("pmc_perf.csv", &counters), ("sysinfo.csv", SYSTEM)]).unwrap();
    insta::assert_snapshot!(items, @r"
    start of process 0
    untimed lost x1 SQ_WAVES=Some(1.0)
    untimed coarse x1 SQ_WAVES=Some(1.0)
    13386742234690000..13386742234700548 kept x1 SQ_WAVES=Some(1.0)
    end of process 0
    ");
    insta::assert_snapshot!(summary.input_notes.join("\n"), @"rows whose start and end were rounded, as a spreadsheet does, add no time: 2 of them, from DIR/pmc_perf.csv:2");
}

#[test]
fn passes_give_the_same_in_one_file_as_in_one_each() {
    let header = format!("{START},{TIMES},Counter_Name,Counter_Value\n");
    let first = "1,2,fill,1,1,100,150,A[0],1\n1,2,fill,1,1,100,150,A[1],2\n\
                 2,2,fill,1,1,200,260,A[0],3\n2,2,fill,1,1,200,260,A[1],4\n";
    let second = "1,2,fill,1,1,900,940,B[0],5\n1,2,fill,1,1,900,940,B_sum,6\n\
                  2,2,fill,1,1,950,990,B_sum,7\n";
    let joined = format!("{header}{second}{first}");
    let (items, _) = read(&[("pmc_perf.csv", &joined), ("sysinfo.csv", SYSTEM)]).unwrap();
    insta::assert_snapshot!(items, @r"
    start of process 0
    100..150 fill x1 A_sum=Some(3.0)
    200..260 fill x1 A_sum=Some(7.0)
    900..940 counters of fill x1 B_sum=Some(6.0)
    950..990 counters of fill x1 B_sum=Some(7.0)
    end of process 0
    ");
    let folder = Folder::with(&[("sysinfo.csv", SYSTEM)]);
    folder.write(
        "results_pmc_perf_0.csv.gz",
        &gzip(&format!("{header}{first}")),
    );
    folder.write(
        "results_pmc_perf_1.csv.gz",
        &gzip(&format!("{header}{second}")),
    );
    assert_eq!(folder.read("DIR", false).unwrap().0, items);
}

#[test]
fn the_first_rocprof_s_results_keep_single_channels() {
    let results = "\
        Index,KernelName,gpu-id,queue-id,pid,tid,grd,wgr,sig,obj,TCC_HIT[3],SQ_WAVES,\
        DispatchNs,BeginNs,EndNs,CompleteNs,DurationNs
        0,\"fill() [clone .kd]\",2,1,70,71,128,64,0x0,0x7f,5,None,90,100,150,160,50";
    let folder = Folder::with(&[("results.csv", results)]);
    insta::assert_snapshot!(folder.read("DIR/results.csv", true).unwrap().0, @r"
    start of process 0
    Agent 2:
    100..150 fill() x2 TCC_HIT[3]=Some(5.0), thread 71, queue 1 on Agent 2
    ");
}

#[test]
fn the_first_rocprof_s_statistics_have_no_spread() {
    let statistics = "Name,Calls,TotalDurationNs,AverageNs,Percentage\nfill,4,200,50,100.0";
    let folder = Folder::with(&[("results.stats.csv", statistics)]);
    let (_, summary) = folder.read("DIR/results.stats.csv", false).unwrap();
    let times = summary.totals.kernels.all()[0].durations;
    assert_eq!(
        (times.calls, times.sum, times.min, times.max),
        (4, 200, 50, 50)
    );
    assert!(summary.input_notes[1].contains("each is taken to last the mean time"));
}

#[test]
fn rocprofv2_s_rows_for_each_xcc_are_one_dispatch() {
    let results = format!(
        "Dispatch_ID,GPU_ID,GRD,WGR,Kernel_Name,{TIMES},Correlation_ID,XCC_Index,SQ_WAVES

         1,4,128,64,fill() (.kd),100,150,33,0,1.000000
         1,4,128,64,fill() (.kd),100,150,33,1,2.000000"
    );
    let folder = Folder::with(&[("results_70.csv", &results)]);
    insta::assert_snapshot!(folder.read("DIR/results_70.csv", true).unwrap().0, @r"
    start of process 0
    Agent 4:
    100..150 fill() x2 SQ_WAVES=Some(3.0), id 1, correlation 33 on Agent 4
    ");
}

#[test]
fn a_column_of_remarks_is_no_counter_but_text_in_a_counter_s_is_refused() {
    let outcome = |waves: &str| {
        let counters = format!("{START},SQ_WAVES,Remarks\n0,2,fill,1,1,{waves},checked");
        read(&[("pmc_perf.csv", &counters), ("sysinfo.csv", SYSTEM)])
    };
    let (_, summary) = outcome("4").unwrap();
    assert_eq!(summary.counters, ["SQ_WAVES"]);
    assert!(summary.input_notes[0].ends_with("column Remarks is left out"));
    assert!(
        outcome("#REF!")
            .err()
            .unwrap()
            .ends_with("which is not a number")
    );
}
