groups:
  - name: gpbpf
    rules:
      # A series is born with its first error, which increase() would miss.
      - alert: CudaFatalError
        expr: |
          gpbpf_node_errors_total{code=~"214|220|226|700|702|71[04-9]|721|810|911|999"}
            > (gpbpf_node_errors_total offset 10m or 0 * gpbpf_node_errors_total)
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.api }} failed with {{ $labels.error }} on {{ $labels.instance }}"
      - alert: CudaOutOfMemory
        expr: |
          gpbpf_node_errors_total{code="2"}
            > (gpbpf_node_errors_total offset 10m or 0 * gpbpf_node_errors_total)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.api }} ran out of memory on {{ $labels.instance }}"
      - alert: CudaJobHangs
        expr: |
          sum without (kind) (rate(gpbpf_calls_total{kind=~"launch|graph_launch"}[5m])) == 0
            and ignoring (state) rate(gpbpf_thread_seconds_total{state="gpu_wait"}[5m]) > 0.9
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Process {{ $labels.pid }} on {{ $labels.instance }} only waits for its GPU"
      - alert: CudaLauncherStarved
        expr: rate(gpbpf_thread_seconds_total{state="runnable"}[10m]) > 0.2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Process {{ $labels.pid }} on {{ $labels.instance }} is short of CPU"
      - alert: GpbpfOverBudget
        expr: |
          rate(gpbpf_overhead_seconds_total[10m]) > on (instance) group_left gpbpf_budget_ratio
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Errors or rare calls of process {{ $labels.pid }} outrun the budget"
      - alert: GpbpfLosesCounts
        expr: increase(gpbpf_lost_total[10m]) > 0 or gpbpf_processes_omitted > 0
        labels:
          severity: warning
        annotations:
          summary: "gpbpf on {{ $labels.instance }} has reached one of its limits"
