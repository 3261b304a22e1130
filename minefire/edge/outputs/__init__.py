"""MQTT, the webhook and Modbus."""
