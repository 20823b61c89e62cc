// node drive.cjs CHROMIUM FOLDER: runs FOLDER/job.json through MindAR, and prints the results as JSON.
const { readFileSync } = require("fs");
const { basename, join } = require("path");
const { chromium } = require("playwright-core");

const [executablePath, folder] = process.argv.slice(2);
const library = join(__dirname, "node_modules", "mind-ar", "dist");

async function inPage({ mind, picture, frames, follow }) {
  const { Compiler, Controller } = await import("/mindar-image.prod.js");
  const open = (src) => new Promise((done) => Object.assign(new Image(), { src, onload: (e) => done(e.target) }));
  const result = { frames: [] };
  let file = mind && (await (await fetch(mind)).arrayBuffer());
  if (!file) {
    const [compiler, image, began] = [new Compiler(), await open(picture), performance.now()];
    await compiler.compileImageTargets([image], () => {});
    file = compiler.exportData();
    Object.assign(result, { compile_ms: performance.now() - began, bytes: file.byteLength });
  }
  let controller, indices, held;
  for (const name of frames) {
    const image = await open(name);
    if (!controller) {
      controller = new Controller({ inputWidth: image.width, inputHeight: image.height });
      indices = [...controller.addImageTargetsFromBuffer(file).dimensions.keys()];
    }
    const input = controller.inputLoader.loadInput(image);
    const refine = async ({ targetIndex, modelViewTransform: rough }) => {
      const modelViewTransform = rough && (await controller._trackAndUpdate(input, rough, targetIndex));
      return modelViewTransform ? { targetIndex, modelViewTransform } : null;
    };
    held = follow && held ? await refine(held) : null;
    // Each detection looks through the next of nine windows. A still gets them all.
    for (let windows = follow ? 1 : 9; windows && !held; windows--) {
      held = await refine(await controller._detectAndMatch(input, indices));
    }
    input.dispose();
    result.frames.push(held);
  }
  return result;
}

(async () => {
  const args = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"];
  const browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage();
  await page.route("**/*", (route) => {
    const name = basename(new URL(route.request().url()).pathname);
    if (!name) return route.fulfill({ contentType: "text/html", body: "" });
    return route.fulfill({ path: join(name.endsWith(".js") ? library : folder, name) });
  });
  await page.goto("http://localhost/");
  console.log(JSON.stringify(await page.evaluate(inPage, JSON.parse(readFileSync(join(folder, "job.json"))))));
  await browser.close();
})();
