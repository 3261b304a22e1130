# Alert rules for nodes that are scraped under the job name `minefire`. See docs/fleet.md.
groups:
  - name: minefire
    rules:
      - alert: MinefireAlarm
        expr: minefire_camera_alarms > 0
        labels: {severity: critical}
        annotations: {summary: "Alarm on {{ $labels.camera }} at {{ $labels.instance }}"}
      # Also an alarm that began and ended between two scrapes
      - alert: MinefireAlarmNotAcknowledged
        expr: minefire_unacknowledged_alarms > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Nobody has acknowledged an alarm at {{ $labels.instance }}"}
      - alert: MinefireNodeDown
        expr: up{job="minefire"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      # Without this, a mistake in the scrape settings would look like a calm site.
      - alert: MinefireNotScraped
        expr: absent(up{job="minefire"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No node is scraped under the job name minefire"}
      - alert: MinefireNotWatching
        expr: minefire_watching == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has a fault, so a fire could go unseen"}
      # A camera that keeps dropping out may never be down for a whole minute.
      - alert: MinefireCameraUnreliable
        expr: avg_over_time(minefire_camera_watching[1h]) < 0.9 and minefire_camera_watching offset 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.camera }} at {{ $labels.instance }} was watched for under 90% of the last hour"}
      # One mute lasts 8 hours at most, so this one has been renewed.
      - alert: MinefireLongMute
        expr: minefire_camera_muted_seconds > 0
        for: 9h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.camera }} at {{ $labels.instance }} has been muted for 9 hours"}
      - alert: MinefireWarning
        expr: minefire_warnings > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} needs attention: see its page"}
      - alert: MinefireEventsNotDelivered
        expr: minefire_undelivered_events > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Events of {{ $labels.instance }} are waiting for {{ $labels.output }}"}
