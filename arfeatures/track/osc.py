"""Sends tracks as Open Sound Control messages."""

import contextlib
import socket
from collections.abc import Sequence

from arfeatures.closing import Closing
from arfeatures.errors import ArFeaturesError
from arfeatures.track.track import Track, events


class OscSender(Closing):
    """Sends poses over UDP, to Unity, TouchDesigner and the like.

    Parameters
    ----------
    host, port
        Where the receiver listens.
    """

    def __init__(self, host: str, port: int) -> None:
        try:
            if not 0 < port < 2**16:
                raise OSError(0, "a port is from 1 to 65535")
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise ArFeaturesError(
                f"OSC cannot be sent to {host}:{port}: {getattr(error, 'strerror', error)}"
            ) from error
        family, _, _, _, address = min(found)  # most receivers listen on IPv4 only
        self._socket, self._address = socket.socket(family, socket.SOCK_DGRAM), address
        self._before: Sequence[Track] = ()
        self._close_with(self._socket.close)

    def send(self, tracks: Sequence[Track]) -> None:
        """Send one frame's messages. Each starts with a track's name and id.

        Parameters
        ----------
        tracks
            All of that frame's. Changes since the last call go to `/arfeatures/lost` and `/arfeatures/found`. Then each
            goes to `/arfeatures/pose`, with its translation (x, y, z), quaternion (x, y, z, w) and confidence.
        """
        from pythonosc.osc_message_builder import build_msg

        self._check_open()
        messages: list[tuple[str, Track, list[float]]] = [
            (event, track, []) for event, track in events(self._before, tracks)
        ]
        messages += [
            ("pose", t, [*t.pose.translation.tolist(), *t.pose.quaternion.tolist(), t.confidence]) for t in tracks
        ]
        self._before = list(tracks)
        for kind, track, numbers in messages:
            with contextlib.suppress(OSError):  # as with any datagram that is lost, the next frame's will do
                self._socket.sendto(
                    build_msg(f"/arfeatures/{kind}", [track.name, track.id, *numbers]).dgram, self._address
                )
