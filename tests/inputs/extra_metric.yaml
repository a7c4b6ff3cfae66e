rocprofiler-sdk:
  counters-schema-version: 1
  counters:
    - name: CU_CYCLES
      description: Active cycles, summed over the compute units
      definitions:
        - architectures:
            - gfx90a
            - gfx942
          expression: CU_NUM*reduce(GRBM_GUI_ACTIVE,max)
