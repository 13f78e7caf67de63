// Two teams write to one table. The console is on one replica, and the rows go to another.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.mjs";
import { activate, audit, shows, signIn, visit } from "./console-visit.mjs";

/** @import { Page } from "playwright-core" */

const [base, otherReplica, adminKey, screenshots] = process.argv.slice(2);
const hostile = "<img src=x onerror=alert(1)>";
const browser = await launch();
after(() => browser.close());

/**
 * @param {string} team
 * @param {string} table
 * @param {object[]} rows
 */
async function send(team, table, rows) {
  const headers = { Authorization: `Bearer secret-${team}` };
  const reply = await fetch(`${otherReplica}/v1/tables/${table}/rows`, { method: "POST", headers, body: JSON.stringify(rows) });
  assert.ok([200, 202, 422].includes(reply.status), await reply.text());
}

// These make 7,777 accepted rows and 55 letters, so that a count would give itself away too.
const ofBilling = /billing|invoice|\b7,?77\d\b|\b5[5-9]\b/i;
const ofTheGateway = /lane|channel|backlog|rows\/s|redis|snowgate-/i;
const sendForBilling = () => send("billing", "events", [...Array(7777).fill({ id: 1 }), ...Array(55).fill({ id: "an invoice" })]);

/**
 * Checks a view in a wide and in a narrow window.
 * @param {Page} page
 * @param {string} name
 * @param {RegExp[]} secrets
 */
async function inspect(page, name, ...secrets) {
  // A time is no count.
  const text = (await page.locator("main").innerText()).replace(/\d\d:\d\d:\d\d/g, "");
  for (const secret of secrets) assert.doesNotMatch(text, secret);
  for (const [size, width] of Object.entries({ phone: 375, desktop: 1280 })) {
    await page.setViewportSize({ width, height: 800 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), 0, `${name} overflows a ${size}`);
    const squeezed = await page.locator("h2").evaluateAll((all) => all.filter((h) => h.clientHeight > h.clientWidth).map((h) => h.textContent));
    assert.deepEqual(squeezed, [], `${name} has headings that read downwards on a ${size}`);
    if (screenshots) await page.screenshot({ path: `${screenshots}/${name}-${size}.png` });
  }
}

test("a team watches its own rows arrive, and no view has anything of another key", () => visit(browser, base, async (page) => {
  const link = (/** @type {string} */ name) => page.getByRole("link", { name, exact: true });
  const rows = page.getByRole("list", { name: "Rows" }).getByRole("listitem");
  await signIn(page, `${base}/console#/tables/EVENTS/live`, "secret-shop");
  await shows(page, "Watching", "No rows yet.");
  await sendForBilling();
  await send("shop", "events", [
    { id: 1, name: "4111111111111234", price: 9.99 }, { id: 2, price: 12345.5 }, { id: 3, [hostile]: "\u202e\u2028" }, { id: 4, note: "long ".repeat(1000) }, { id: 5, price: 20 },
  ]);
  await shows(page, "2 accepted, 3 rejected", '"name":"****1234"', "out_of_range", hostile);
  assert.equal(await rows.count(), 5);
  await inspect(page, "team-live", ofBilling, ofTheGateway, /4111/);
  await audit(page);

  await activate(page.getByRole("button", { name: "Rejected only" }));
  await shows(page, "Watching");
  await send("shop", "events", [{ id: 6 }, { id: "seven" }]);
  await shows(page, '"seven"');
  assert.equal(await rows.count(), 4);
  const [ended] = await Promise.all([page.waitForEvent("requestfailed"), page.getByRole("button", { name: "Pause" }).click()]);
  assert.match(ended.url(), /tail/);
  await page.getByRole("button", { name: "Resume" }).click();
  await shows(page, "Watching");

  await Promise.all([page.waitForEvent("requestfailed"), link("Dead letters 4").click()]); // Leaving ends the stream.
  await shows(page, '"seven"');
  await inspect(page, "team-letters", ofBilling, ofTheGateway);
  await link("Status").click();
  await shows(page, "NUMBER(6,2)", "4 rows of this key");
  await inspect(page, "team-status", ofBilling, ofTheGateway);
  await link("Try rows").click();
  await shows(page, "NUMBER(6,2)");
  await inspect(page, "team-try", ofBilling, ofTheGateway);
  await link("All tables").click();
  await shows(page, "1 of 2 tables needs attention", "SHOP_CARTS");
  await inspect(page, "team-overview", ofBilling, ofTheGateway);

  await page.getByRole("searchbox").fill("shop_new");
  await audit(page);
  await link("Watch for rows to shop_new").click();
  await shows(page, "Watching");
  await send("shop", "shop_new", [{ first: true }]);
  await shows(page, '{"first":true}');
  await page.goto(`${base}/console#/tables/INVOICES/live`);
  await shows(page, "Watching has ended.", "does not cover");
}));

test("a key that only writes is offered neither rows nor letters", () => visit(browser, base, async (page) => {
  await signIn(page, `${base}/console`, "secret-kiosk");
  await shows(page, "All tables are healthy");
  await inspect(page, "writer-overview", ofBilling, ofTheGateway, /shop|letter/i);
  for (const tab of ["letters", "live"]) {
    await page.goto(`${base}/console#/tables/EVENTS/${tab}`);
    await shows(page, "This key only writes.");
  }
  assert.deepEqual(await page.getByRole("navigation").getByRole("link").allInnerTexts(), ["Status", "Try rows"]);
  await inspect(page, "writer-live", ofBilling, ofTheGateway, /shop/i);
}));

test("an admin sees every key's rows, and how many the sample left out", () => visit(browser, base, async (page) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await signIn(page, `${base}/console#/tables/EVENTS/live`, adminKey);
  await shows(page, "Watching");
  await sendForBilling();
  await send("shop", "events", [{ id: "eight" }]);
  await shows(page, "7,777 accepted, 56 rejected", "7,677 of them were not in the sample", "· billing", "· shop");
  assert.equal(await page.getByRole("listitem").count(), 100);
  await inspect(page, "admin-live");
}));
