jobs:
  - pmc_group_interval: 1
    pmc_groups:
      - [SQ_WAVES, SQ_INSTS_LDS]
      - [GRBM_COUNT]
