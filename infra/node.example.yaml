# An edge node: `minefire edge run node.yaml`. Reference: docs/edge.md.
# Only `model` and `cameras` are needed. ${NAME} takes a value from the environment.
# SIGHUP (`systemctl reload minefire-edge`) applies a change without a restart.

name: shaft-2
model: models:/minefire@champion       # Or the folder of a bundle
# shadow: models:/minefire@challenger  # Runs beside it, and raises no alarm

registry:
  url: https://mlflow.mine.example:5000
  username: node
  password: ${REGISTRY_PASSWORD}

cameras:                               # Their order is that of the Modbus registers.
  portal: /dev/video0
  belt-3:
    source: rtsp://192.0.2.31/stream1
    username: viewer
    password: ${CAMERA_PASSWORD}
    sensitivity: high                  # low, normal or high
    masks:                             # Corners as x, y in fractions of the frame
      - [[0.8, 0.0], [1.0, 0.0], [1.0, 0.2], [0.8, 0.2]]

page:
  host: 0.0.0.0                        # Needs a password; the default is 127.0.0.1.
  port: 8080
  password: ${MINEFIRE_NODE_PASSWORD}

mqtt: mqtt://192.0.2.10
webhook: ${WEBHOOK_URL}
modbus:
  host: 192.0.2.5                      # The node's address on the PLC's network
  port: 502
