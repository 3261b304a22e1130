"""Read-only Modbus TCP registers for the site's PLC."""

import asyncio
from collections.abc import Callable

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from minefire.core.errors import MinefireError
from minefire.edge.listener import listen
from minefire.edge.settings import MAX_CAMERAS, ModbusSettings
from minefire.edge.status import CameraStatus, NodeStatus
from minefire.edge.workers import Stop

FIRST_CAMERA = 10
_REGISTERS = FIRST_CAMERA + MAX_CAMERAS
_READ_HOLDING, _READ_INPUT = 3, 4
_IDLE_SECONDS = 300  # Connections that a PLC left behind must not use up the server's slots.


def registers(status: NodeStatus) -> list[int]:
    node = [
        bool(status.alarms),
        not status.is_watching,
        status.heartbeat % 65536,
        bool(status.unacknowledged),
        bool(status.warnings),
        any(camera.muted_seconds for camera in status.cameras),
        len(status.cameras),
    ]
    values = [*map(int, node), *[0] * (FIRST_CAMERA - len(node)), *map(_camera_bits, status.cameras)]
    return values + [0] * (_REGISTERS - len(values))


def _camera_bits(camera: CameraStatus) -> int:
    labels = {alarm.label for alarm in camera.alarms}
    bits = [labels, camera.state != "watching", camera.muted_seconds, "fire" in labels, "smoke" in labels]
    return sum(bool(bit) << position for position, bit in enumerate(bits))


class Modbus:
    """A Modbus TCP server that answers from the node's status."""

    def __init__(self, settings: ModbusSettings, status: Callable[[], NodeStatus]) -> None:
        """Takes the port at once, so that a clash stops the node from starting."""
        self._status = status
        listen(settings.host, settings.port, "modbus").close()  # pymodbus does not say why it cannot listen.
        self._loop = asyncio.new_event_loop()
        try:
            self._server = self._loop.run_until_complete(self._listen(settings))
        except RuntimeError:
            self._loop.close()
            raise MinefireError(f"modbus: cannot listen on {settings.host}:{settings.port}.") from None

    def run(self, stop: Stop) -> None:
        self._loop.run_until_complete(self._serve(stop))
        self._loop.close()

    async def _listen(self, settings: ModbusSettings) -> ModbusTcpServer:
        block = SimData(0, _REGISTERS, datatype=DataType.REGISTERS, readonly=True)
        device = SimDevice(0, [block], action=self._answer)  # Unit 0 stands for every unit.
        server = ModbusTcpServer(device, address=(settings.host, settings.port), max_silence=_IDLE_SECONDS)
        await server.serve_forever(background=True)
        return server

    async def _serve(self, stop: Stop) -> None:
        while not stop.is_set():
            await asyncio.sleep(0.2)
        await self._server.shutdown()

    async def _answer(
        self, function: int, _start: int, _address: int, _count: int, current: list[int], _written: object
    ) -> ExcCodes | None:
        if function not in (_READ_HOLDING, _READ_INPUT):
            return ExcCodes.ILLEGAL_FUNCTION
        current[:_REGISTERS] = registers(self._status())
        return None
