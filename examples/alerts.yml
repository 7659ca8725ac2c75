# Prometheus alert rules for a monitor. Set the thresholds from your own stream's curves.
groups:
  - name: incremental_info
    rules:
      # Every other rule goes quiet when the monitor does. Give the name of your scrape job.
      - alert: MonitorDown
        expr: up{job="incremental_info"} == 0 or absent(incremental_info_rows_total)
        for: 2m
        annotations:
          summary: "The monitor cannot be scraped"
      - alert: NeedsALook
        expr: incremental_info_state{state="attention"} == 1
        for: 5m
        annotations:
          summary: "{{ $labels.stream }} needs a look"
      - alert: ModelWorse
        expr: incremental_info_concern{kind=~"chance|quality_fell|segment|changed|unassigned"} > 0
        annotations:
          summary: "{{ $labels.stream }} has the concern {{ $labels.kind }}"
      - alert: MonitorWarning
        expr: incremental_info_warning > 0
        for: 2m
        annotations:
          summary: "{{ $labels.stream }} warns of {{ $labels.kind }}"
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
        expr: incremental_info_excess > 0.1
        for: 30m
        annotations:
          summary: "{{ $labels.column }} of {{ $labels.stream }} stays far from its reference"
      - alert: ManyRowsSkipped
        expr: >-
          rate(incremental_info_skipped_total[10m]) > 0.01 * rate(incremental_info_rows_total[10m])
        for: 10m
        annotations:
          summary: "{{ $labels.stream }} skips over 1% of its rows"
