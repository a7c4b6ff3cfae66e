// An aqlprofile that knows no GPU.
#define REFUSE(name) \
  int aqlprofile_##name(void) { return 0x1000; }

REFUSE(register_agent)
REFUSE(get_pmc_info)
REFUSE(pmc_create_packets)
REFUSE(pmc_iterate_data)
REFUSE(validate_pmc_event)
REFUSE(iterate_event_coord)
