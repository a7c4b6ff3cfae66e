# Formulas with the mistakes that some releases of ROCm shipped. The event numbers are made up.
rocprofiler-sdk:
  counters-schema-version: 1
  counters:
    # On gfx950, TCC_BUBBLE does not count the reads of 128 bytes.
    - name: FETCH_SIZE
      definitions:
        - architectures: [gfx950]
          expression: (64*TCC_EA0_RDREQ_sum+64*TCC_BUBBLE_sum-32*TCC_EA0_RDREQ_32B_sum)/1024
        # The reads of 256 bytes are left out.
        - architectures: [gfx1201]
          expression: (128*GL2C_EA_RDREQ_128B_sum+64*GL2C_EA_RDREQ_64B_sum+32*GL2C_EA_RDREQ_32B_sum)/1024
    # The difference has the wrong sign.
    - name: BANDWIDTH_EA
      definitions:
        - architectures: [gfx942, gfx950]
          expression: (1024*WRITE_SIZE+128*TCC_BUBBLE_sum+64*(TCC_BUBBLE_sum-TCC_EA0_RDREQ_sum))/reduce(GRBM_GUI_ACTIVE,max)
    - name: GL2C_EA_RDREQ_32B
      definitions:
        - {architectures: [gfx1201], block: GL2C, event: 1}
    - name: GL2C_EA_RDREQ_32B_sum
      definitions:
        - {architectures: [gfx1201], expression: "reduce(GL2C_EA_RDREQ_32B,sum)"}
    - name: GL2C_EA_RDREQ_64B
      definitions:
        - {architectures: [gfx1201], block: GL2C, event: 2}
    - name: GL2C_EA_RDREQ_64B_sum
      definitions:
        - {architectures: [gfx1201], expression: "reduce(GL2C_EA_RDREQ_64B,sum)"}
    - name: GL2C_EA_RDREQ_128B
      definitions:
        - {architectures: [gfx1201], block: GL2C, event: 3}
    - name: GL2C_EA_RDREQ_128B_sum
      definitions:
        - {architectures: [gfx1201], expression: "reduce(GL2C_EA_RDREQ_128B,sum)"}
