import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect } from "chai";
import { type Browser, chromium, type Page } from "playwright-core";
import { findOrInstall, onPath } from "../support/programs.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const site = join(root, ".cache/site");
const pages = readdirSync(join(root, "docs")).filter((file) => file.endsWith(".md"));
const htmlOf = (page: string) => page.replace(/\.md$/, ".html");

describe("The documentation site", function () {
  this.timeout(300_000);
  let browser: Browser;
  let page: Page;
  let faults: string[];

  before(async () => {
    await promisify(execFile)("npm", ["run", "docs:build"], { cwd: root });
    const find = () => process.env.CHROMIUM ?? onPath("chromium");
    const executablePath = findOrInstall("Chromium", find, { apt: "chromium", brew: "chromium" });
    browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  });
  after(() => browser?.close());
  beforeEach(async () => {
    faults = [];
    page = await browser.newPage({ baseURL: "http://localhost/" });
    page.on("pageerror", (error) => faults.push(error.message));
    // Every request is answered from the built files, so there is no server.
    await page.route("**", (route) => {
      const path = join(site, new URL(route.request().url()).pathname.replace(/\/$/, "/index.html"));
      if (existsSync(path)) return route.fulfill({ path });
      faults.push(route.request().url());
      return route.abort();
    });
  });
  afterEach(async () => {
    await page.close();
    expect(faults).to.deep.equal([]);
  });

  async function search(words: string): Promise<void> {
    await page.goto("/");
    // The button does nothing until the page's script has taken over.
    await page.waitForFunction("document.querySelector('#app').__vue_app__");
    await page.getByRole("button", { name: "Search" }).click();
    await page.locator("#localsearch-input").fill(words);
  }

  it("finds a page by search, shows its program, and follows its link", async () => {
    await search("overselling");
    await page.locator('.VPLocalSearchBox a[href^="/checkout.html"]').first().click();
    await page.getByRole("heading", { name: "Checkout without overselling" }).waitFor();
    const program = readFileSync(join(root, "docs/examples/checkout.ts"), "utf8");
    expect((await page.locator("main pre code").textContent())?.trim()).to.equal(program.trim());
    await page.locator("main").getByRole("link", { name: "fencing token" }).click();
    await page.getByRole("heading", { name: "Fencing tokens" }).waitFor();
  });

  it("ranks the manual above the API reference", async () => {
    await search("semaphore");
    expect(await page.locator(".VPLocalSearchBox a.result").first().getAttribute("href")).to.match(
      /^\/semaphore\.html/,
    );
  });

  it("has the API reference", async () => {
    await page.goto("/lock.html");
    await page.getByRole("link", { name: "API", exact: true }).click();
    await page.locator("aside").getByRole("link", { name: "Coordinator", exact: true }).click();
    await page.getByRole("heading", { name: "getSemaphore()" }).waitFor();
  });

  it("lists every page in the sidebar and in the README", async () => {
    await page.goto("/lock.html");
    const listed = await page.locator(".VPSidebar a").evaluateAll((links) => links.map((a) => a.getAttribute("href")));
    const manual = pages.filter((file) => file !== "index.md");
    expect(listed).to.have.members(manual.map((file) => `/${htmlOf(file)}`));
    const readme = readFileSync(join(root, "README.md"), "utf8");
    expect([...new Set(readme.match(/(?<=\(docs\/)[\w-]+\.md/g))]).to.have.members(manual);
  });

  // The build checks that a link's page exists, but not its heading.
  it("has a heading for every link to one", () => {
    for (const file of [...pages.map((name) => `docs/${name}`), "README.md"]) {
      const links = readFileSync(join(root, file), "utf8").matchAll(/\]\((?:docs\/)?([\w-]+\.md)?#(.*?)\)/g);
      for (const [link, target = file.replace("docs/", ""), id] of links) {
        expect(readFileSync(join(site, htmlOf(target)), "utf8").includes(` id="${id}"`), `${file}: ${link}`).to.equal(
          true,
        );
      }
    }
  });

  it("fits a phone's width", async () => {
    await page.setViewportSize({ width: 375, height: 800 });
    for (const file of pages) {
      await page.goto(htmlOf(file));
      expect(await page.evaluate("document.documentElement.scrollWidth"), file).to.equal(375);
    }
  });
});
