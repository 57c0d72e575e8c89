"""A real `chroma run` on loopback, for benchmarks and tests."""

import socket
import subprocess
import sysconfig
from pathlib import Path

import httpx
from tenacity import retry, stop_after_delay, wait_fixed


class ChromaServer:
    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = folder

    def start(self) -> None:
        chroma = Path(sysconfig.get_path("scripts")) / "chroma"
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen(
            [chroma, "run", "--path", self.folder, *address], stdout=subprocess.DEVNULL
        )
        self._wait_until_up()

    @retry(stop=stop_after_delay(90), wait=wait_fixed(0.1), reraise=True)
    def _wait_until_up(self) -> None:
        httpx.get(f"{self.url}/api/v2/heartbeat").raise_for_status()

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def __enter__(self) -> "ChromaServer":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
