// Calls the main routes through the TypeScript client. Usage: routes.js URL KEY TABLE
import assert from "node:assert/strict";
import { createClient, problemOf, receiptOf, serialize, statusOf } from "@snowgate/client";

const [baseUrl, key, table] = process.argv.slice(2);
const api = createClient({ baseUrl, key });
const path = { table };

const params = { path, query: { ack: "committed", producer: "till/7", offset: 0 } } as const;
const sent = await api.POST("/v1/tables/{table}/rows", {
  params,
  body: [{ id: 2n ** 100n, ratio: NaN, props: [-9007199254740993n, "7"] }, { id: 2, price: 12345.5 }, { id: "x" }, { id: 4, other: 1 }],
});
const receipt = receiptOf(sent);
assert(receipt && !problemOf(sent));
assert.deepEqual([receipt.state, receipt.accepted, receipt.rejected, receipt.errors[0].column], ["committed", 1, 3, "PRICE"]);
const [id = "", other = ""] = receipt.errors.map((e) => e.dead_letter_id);

const refused = await api.POST("/v1/tables/{table}/rows", { params, body: [{ id: 5 }] });
assert.deepEqual([problemOf(refused)?.code, problemOf(refused)?.next_offset, receiptOf(refused)], ["offset_mismatch", 4, undefined]);
const producer = await api.GET("/v1/tables/{table}/producers/{name}", { params: { path: { table, name: "till/7" } } });
assert.equal(producer.data?.next_offset, 4);

const lines = await api.POST("/v1/tables/{table}/rows", { params: { path }, headers: { "Content-Type": "application/x-ndjson" }, body: '{"id":6}\n' });
assert.equal(lines.data?.accepted, 1);
assert.equal(serialize([new Date(NaN), new Date(0), null]), '["Invalid Date","1970-01-01T00:00:00.000Z",null]');

assert.equal((await api.GET("/v1/tables")).data?.tables[0].full_name, `DEV.PUBLIC.${table}`);
const one = (await api.GET("/v1/tables/{table}", { params: { path } })).data;
assert(one);
assert.deepEqual([one.columns[0].name, one.columns[0].required, one.unknown_fields], ["ID", true, "reject"]);
const reset = await api.POST("/v1/tables/{table}/lanes/{n}/reset", {
  params: { path: { table, n: one.lanes[0].lane } },
  body: { to: "latest", dry_run: true },
});
assert.equal(reset.data?.dry_run, true);

const page = (await api.GET("/v1/tables/{table}/dead-letters", { params: { path, query: { limit: 2, suspect: false } } })).data;
assert.deepEqual([page?.items.length, page?.total, typeof page?.next_cursor], [2, 3, "string"]);
const letter = await api.GET("/v1/tables/{table}/dead-letters/{id}", { params: { path: { table, id } } });
assert.equal(letter.data?.row, '{"id":2,"price":12345.5}');

const all = await api.POST("/v1/tables/{table}/dead-letters/replay", { params: { path }, body: { all: true } });
assert.deepEqual([all.data?.failed, all.data?.errors[0].code], [3, "out_of_range"]);
const fixed = await api.POST("/v1/tables/{table}/dead-letters/replay", { params: { path }, body: { id, row: '{"id":2,"price":123.45}' } });
assert.equal(fixed.data?.replayed, 1);
const discard = await api.POST("/v1/tables/{table}/dead-letters/discard", { params: { path }, body: { code: "unknown_field" } });
assert.equal(discard.data?.discarded, 1);
const deleted = await api.DELETE("/v1/tables/{table}/dead-letters/{id}", { params: { path: { table, id: other } } });
assert.equal(deleted.response.status, 204);

const routed = receiptOf(await api.POST("/v1/routes/{route}/rows", { params: { path: { route: "app" } }, body: [{ type: "click" }, { type: "pageView" }, { id: 1 }] }));
assert(routed?.status_url && routed.tables);
assert.deepEqual([routed.accepted, routed.tables[1].table, routed.errors[0].code], [2, "APP_PAGE_VIEW", "no_route"]);
const status = await statusOf(api, routed.status_url, 30);
assert.deepEqual([status.state, status.pending, status.tables?.length], ["committed", false, 2]);
assert.equal(status.tables?.[1].table, "APP_PAGE_VIEW");
await assert.rejects(statusOf(api, "/v1/batches/cut"), /400 invalid_parameter/);

assert.throws(() => createClient({ baseUrl: "localhost:8080", key }), /https:\/\//);
