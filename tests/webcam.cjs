// node webcam.cjs CHROMIUM CLIP SCRIPT: shows the widget with the clip as its camera, and is its connection to a kernel.
// Each line out is a message and its JPEG, and each line in the answer. After the last, it prints what the page shows.
const { chromium } = require("../benchmarks/mindar_browser/node_modules/playwright-core");
const [executablePath, clip, path] = process.argv.slice(2);

async function inPage() {
  let receive;
  const model = {
    get: () => [640, 480],
    on: (_, listener) => (receive = listener),
    async send(message, _, [buffer]) {
      const [answer, jpeg] = await exchange(message, [...new Uint8Array(buffer)]);
      receive(answer, [new DataView(Uint8Array.from(jpeg).buffer)]);
    },
  };
  (await import("/widget.js")).default.render({ model, el: document.body });
}

(async () => {
  const answers = require("readline").createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  const camera = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"];
  const args = [...camera, `--use-file-for-fake-video-capture=${clip}`, "--disable-background-networking"];
  const browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage();
  await page.route("**/*", (route) => route.fulfill({ contentType: "text/html", body: "" }));
  await page.route("**/widget.js", (route) => route.fulfill({ path }));
  await page.exposeFunction("exchange", async (...sent) => {
    console.log(JSON.stringify(sent));
    return JSON.parse((await answers.next()).value);
  });
  await page.goto("http://localhost/");
  await page.evaluate(inPage);
  await page.getByRole("button").click();
  await page.getByText("Error").waitFor({ timeout: 90000 });
  const shown = () => [document.body.innerText, document.querySelector("canvas").toDataURL()];
  console.log(JSON.stringify(await page.evaluate(shown)));
  await browser.close();
  process.exit();
})();
