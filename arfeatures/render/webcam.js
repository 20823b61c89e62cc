// The browser's half of webcam.py. The camera runs only from a press of the button to the next.
const JPEG_QUALITY = 0.85;

function render({ model, el }) {
  const [button, status, shown, video, taken] = ["button", "span", "canvas", "video", "canvas"].map((tag) =>
    document.createElement(tag),
  );
  const view = Math.random();
  let stream = null;
  let waiting = false;

  function stop(reason = "") {
    stream?.getTracks().forEach((track) => track.stop());
    stream = null;
    button.textContent = "Start the camera";
    status.textContent = ` ${reason}`;
  }

  async function start() {
    if (!navigator.mediaDevices) throw new Error("a camera needs HTTPS or localhost");
    const [width, height] = model.get("size");
    button.disabled = true;
    try {
      video.srcObject = stream = await navigator.mediaDevices.getUserMedia({ video: { width, height } });
    } finally {
      button.disabled = false;
    }
    button.textContent = "Stop";
    status.textContent = "";
    await video.play();
    await sendFrame();
  }

  async function sendFrame() {
    if (!stream || waiting) return;
    waiting = true;
    Object.assign(taken, { width: video.videoWidth, height: video.videoHeight });
    taken.getContext("2d").drawImage(video, 0, 0);
    const time = performance.now() / 1000;
    const jpeg = await new Promise((done) => taken.toBlob(done, "image/jpeg", JPEG_QUALITY));
    model.send({ view, time }, undefined, [await jpeg.arrayBuffer()]);
  }

  async function show(message, buffers) {
    if (message.view !== view) return;
    waiting = false;
    if (message.error) return stop(message.error);
    const picture = await createImageBitmap(new Blob(buffers));
    Object.assign(shown, { width: picture.width, height: picture.height });
    shown.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    requestAnimationFrame(sendFrame);
  }

  Object.assign(video, { muted: true, playsInline: true });
  Object.assign(shown, { height: 0, style: "display: block; max-width: 100%" });
  button.onclick = () => (stream ? stop() : start().catch((error) => stop(error.message)));
  model.on("msg:custom", show);
  el.append(button, status, shown);
  stop();
  return () => stop();
}

export default { render };
