// A tool that starts before ours, and makes ROCr's table refuse intercept queues.
enum { AMD_TABLE = 3, INTERCEPT_CREATE = 39, OUT_OF_RESOURCES = 0x1008 };

const unsigned HSA_AMD_TOOL_PRIORITY = 0;

static int refuse(void) { return OUT_OF_RESOURCES; }

_Bool OnLoad(void*** table) {
  table[AMD_TABLE][INTERCEPT_CREATE] = refuse;
  return 1;
}
