"""Cameras on the loopback interface. Each connection sends a few frames, whose grey tells them apart, and drops."""

import contextlib
import itertools
import re
import socketserver
import struct
import threading
import time

import av
import cv2
import numpy as np

FRAMES = 40  # of one connection


@contextlib.contextmanager
def serving(speak):
    """Gives the host and port of a server that calls `speak(reader, writer, grey)` for each connection."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                speak(self.rfile, self.wfile, 40 * next(connections) % 240)

    connections = itertools.count(1)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield "{}:{}".format(*server.server_address)
        finally:
            server.shutdown()


def request(reader):
    return b"".join(itertools.takewhile(bytes.strip, reader)).decode()


def mjpeg(reader, writer, grey):
    request(reader)
    writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
    jpeg = cv2.imencode(".jpg", np.full((48, 64, 3), grey, np.uint8))[1].tobytes()
    for _ in range(FRAMES):
        writer.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg))
        time.sleep(0.005)


def rtsp(reader, writer, grey):
    """RFC 2326, with H.264 interleaved in the connection, a NAL unit to a packet (RFC 6184)."""
    description = (
        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
    )
    while text := request(reader):
        body = description * text.startswith("DESCRIBE")
        heads = [re.search(r"CSeq: \d+", text)[0], "Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"]
        writer.write("\r\n".join(["RTSP/1.0 200 OK", *heads, f"Content-Length: {len(body)}", "", body]).encode())
        if text.startswith("PLAY"):
            break
    encoder, numbers = av.CodecContext.create("libx264", "w"), itertools.count()
    encoder.width, encoder.height, encoder.pix_fmt, encoder.options = 64, 48, "yuv420p", {"tune": "zerolatency"}
    for n in range(FRAMES):
        for packet in encoder.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), grey, np.uint8), "bgr24")):
            units = re.split(b"\0{2,3}\1", bytes(packet))[1:]
            for unit in units:
                kind = 96 + 128 * (unit is units[-1])
                writer.write(
                    struct.pack(">cBHBBHII", b"$", 0, 12 + len(unit), 128, kind, next(numbers), 3000 * n, 1) + unit
                )
        time.sleep(0.005)
