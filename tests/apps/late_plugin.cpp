// A library that is opened late, with a name to demangle.
namespace late {
template <int N> __attribute__((noipa)) int call(void (*work)()) { return work(), N; }
}

extern "C" int enter(void (*work)()) { return late::call<3>(work) + 1; }
