//! Short names and families: of the names in `kernels.tsv`, of names that look alike, and of
//! damaged ones.

use std::collections::HashMap;

use rocprof_names::{Family, short_names};

fn table() -> Vec<[&'static str; 3]> {
    let lines = include_str!("kernels.tsv").lines();
    let cells = |line: &'static str| Vec::from_iter(line.split('\t')).try_into().unwrap();
    lines
        .filter(|line| !line.starts_with('#'))
        .map(cells)
        .collect()
}

/// Checks what holds of any names, and returns their short names.
fn checked(names: &[impl AsRef<str>]) -> Vec<String> {
    let mut names = Vec::from_iter(names.iter().map(AsRef::as_ref));
    let short = short_names(&names);
    let (mut by_short, mut by_full) = (HashMap::new(), HashMap::new());
    for (full, short) in names.iter().copied().zip(&short) {
        assert_eq!(*by_short.entry(short).or_insert(full), full, "{short}");
        assert_eq!(*by_full.entry(full).or_insert(short), short);
        assert!((1..=72).contains(&short.chars().count()), "{short}");
        assert!(!short.contains(char::is_control), "{short:?}");
    }
    fastrand::Rng::with_seed(1).shuffle(&mut names);
    for (full, short) in names.iter().zip(short_names(&names)) {
        assert_eq!(*by_full[full], short);
    }
    short
}

#[test]
fn each_kernel_has_its_short_name_and_family() {
    let differences = table().into_iter().filter_map(|[family, short, full]| {
        let ours = serde_json::to_value(Family::of(full)).unwrap();
        let our_short = short_names(&[full]).remove(0);
        (ours != family || our_short != short)
            .then(|| format!("{ours} {our_short}, not {family} {short}"))
    });
    assert_eq!(Vec::from_iter(differences), [""; 0]);
}

#[test]
fn gemms_of_one_tile_differ_by_transposition_then_by_a_setting() {
    let names = [
        "Cijk_Alik_Bljk_BBS_BH_MT64x64x32_GSU1_WG16_4_1",
        "Cijk_Ailk_Bljk_BBS_BH_MT64x64x32_GSU1_WG16_4_1",
        "Cijk_Ailk_Bljk_BBS_BH_MT64x64x32_GSU1_WG16_8_1",
        "Cijk_Ailk_Bjlk_BBS_BH_MT64x64x32_GSU4_WG16_4_1",
        "Cijk_Ailk_Bjlk_BSS_BH_MT64x64x32_GSU4_WG16_4_1",
        "Cijk_Ailk_Bjlk_BBS_BH_MT64x32x32_GSU4_WG16_4_1",
    ];
    let expected = [
        "GEMM bf16 64x64x32 [TN]",
        "GEMM bf16 64x64x32 [NN WG16_4_1]",
        "GEMM bf16 64x64x32 [NN WG16_8_1]",
        "GEMM bf16 64x64x32 [NT BBS]",
        "GEMM bf16 64x64x32 [NT BSS]",
        "GEMM bf16 64x32x32",
    ];
    assert_eq!(checked(&names), expected);
}

#[test]
fn pytorch_s_loops_differ_by_their_operands_and_their_accesses() {
    let names = [
        "vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float> >(int)",
        "vectorized_elementwise_kernel<2, at::native::CUDAFunctor_add<float> >(int)",
        "unrolled_elementwise_kernel<at::native::CUDAFunctor_add<float> >(int)",
        "vectorized_elementwise_kernel<4, at::native::CUDAFunctorOnSelf_add<float> >(int)",
    ];
    let expected = ["vectorized x4", "vectorized x2", "unrolled", "scalar"];
    assert_eq!(
        checked(&names.map(|name| format!("void at::native::{name}"))),
        expected.map(|piece| format!("elementwise add<float> [{piece}]"))
    );
}

#[test]
fn other_kernels_differ_by_the_piece_in_which_their_names_do() {
    for (names, expected) in [
        (
            ["blur(float*, int)", "blur(double*, int)"],
            ["blur [float*]", "blur [double*]"],
        ),
        (
            ["blur(float const*)", "blur(float*)"],
            ["blur [const]", "blur"],
        ),
        (
            ["blur(int)", "blur(int) [clone .kd]"],
            ["blur", "blur [.kd]"],
        ),
        (
            ["void k<Tile<4, 8> >()", "void k<Tile<4, 16> >()"],
            ["k<Tile> [8]", "k<Tile> [16]"],
        ),
        (
            ["void k<A<(n::Mode)0> >()", "void k<A<(n::Mode)1> >()"],
            ["k<A> [Mode=0]", "k<A> [Mode=1]"],
        ),
        (
            [
                "__omp_offloading_1_4f2a_main_l9",
                "__omp_offloading_1_9c01_main_l9",
            ],
            ["main:9 [4f2a]", "main:9 [9c01]"],
        ),
    ] {
        assert_eq!(checked(&names), expected);
    }
}

#[test]
fn a_number_is_the_last_resort_and_takes_no_other_kernel_s_name() {
    assert_eq!(
        checked(&["a\tb", "a\nb", "a?b #1", "a\tb"]),
        ["a?b #2", "a?b #3", "a?b #1", "a?b #2"]
    );
}

#[test]
fn names_of_a_megabyte_differ_too() {
    let names = ["k<", "(", "x", "é", "a::", "_Z1kI1AI", "N", "Cijk_"]
        .map(|part| ["1", "2"].map(|end| format!("{}{end}", part.repeat((1 << 20) / part.len()))));
    checked(names.as_flattened());
    assert!(
        names
            .iter()
            .all(|[name, _]| Family::of(name) != Family::Collective)
    );
}

#[test]
fn thousands_of_instances_of_one_template_need_no_numbers() {
    let name = |index| {
        let (rows, columns) = (index / 100, index % 100);
        format!("void app::sweep<app::Tile<{rows}, {columns}>, double>(double*)")
    };
    let short = checked(&Vec::from_iter((0..4_000).map(name)));
    assert_eq!(short[707], "app::sweep<Tile, double> [7 7]");
    assert!(short.iter().all(|name| !name.contains('#')));
}

#[test]
fn names_that_are_cut_spliced_or_damaged_still_differ() {
    let mut random = fastrand::Rng::with_seed(16);
    let table = table();
    let marks = Vec::from_iter("<>(){}[],:' _$#*-.019EILNSZxé\u{1b}".chars());
    let mut names = Vec::new();
    for _ in 0..4_000 {
        let mut name = Vec::from_iter(table[random.usize(..table.len())][2].chars());
        for _ in 0..random.usize(..4) {
            let at = random.usize(..=name.len());
            match random.u8(..4) {
                0 => name.truncate(at),
                1 => drop(name.drain(at..name.len().min(at + random.usize(..20)))),
                _ => name.insert(at, marks[random.usize(..marks.len())]),
            }
        }
        names.push(String::from_iter(name));
    }
    checked(&names);
    let families = Vec::from_iter(names.iter().map(|name| Family::of(name)));
    assert!(families.contains(&Family::Collective) && families.contains(&Family::Other));
}
