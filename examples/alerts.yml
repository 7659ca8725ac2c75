# Prometheus alert rules for a monitor. Set the thresholds from your own stream's curves.
groups:
  - name: incremental_info
    rules:
      - alert: StreamSilent
        expr: incremental_info_silence_seconds > 300
        annotations:
          summary: "{{ $labels.stream }} has had no row for five minutes"
      # An empty window has no score at all, which is why StreamSilent is needed beside this.
      - alert: ClusteringPoor
        expr: incremental_info_nmi < 0.4 and incremental_info_window_weight >= 500
        for: 10m
        annotations:
          summary: "{{ $labels.stream }} has an NMI of {{ $value }}"
      - alert: DistributionChanged
        expr: increase(incremental_info_alarms_total[15m]) > 0
        annotations:
          summary: "{{ $labels.column }} of {{ $labels.stream }} has changed"
      - alert: FarFromReference
        expr: incremental_info_js > 0.1
        for: 30m
        annotations:
          summary: "{{ $labels.column }} of {{ $labels.stream }} stays far from its reference"
      - alert: ManyRowsSkipped
        expr: >-
          rate(incremental_info_skipped_total[10m]) > 0.01 * rate(incremental_info_rows_total[10m])
        for: 10m
        annotations:
          summary: "{{ $labels.stream }} skips over 1% of its rows"
