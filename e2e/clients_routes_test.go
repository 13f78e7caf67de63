//go:build cgo

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/snowgate/snowgate/internal/redistest"
	"github.com/snowgate/snowgate/internal/tooltest"
	snowgate "github.com/snowgate/snowgate/openapi/client"
)

// clientsOddTable needs every kind of escape in a path.
const clientsOddTable = `"a/b 100%"`

func clientsServeOddTable(t *testing.T) (*account, *gateway) {
	a := newAccount(t, clientsOddTable+" (id NUMBER NOT NULL, price NUMBER(6,2), ratio FLOAT, props VARIANT)")
	return a, a.serveRedis(redistest.Start(t).URL(), clientsRoute)
}

// clientsCall gives a response that came.
func clientsCall[T any](res *T, err error) *T {
	if err != nil {
		panic(err)
	}
	return res
}

// clientsCheckDecoded fails unless a reply's type was filled, and has all its members.
func clientsCheckDecoded[T any](t *testing.T, decoded *T, body []byte) *T {
	t.Helper()
	strict := json.NewDecoder(bytes.NewReader(body))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(T)); err != nil || decoded == nil {
		t.Fatalf("%T does not hold %s: %v", decoded, body, err)
	}
	return decoded
}

func TestClientsGoTypesHoldRealReplies(t *testing.T) {
	t.Parallel()
	a, g := clientsServeOddTable(t)
	ctx, table := t.Context(), clientsOddTable
	api := clientsCall(snowgate.New(g.url, adminKey, snowgate.WithHTTPClient(&http.Client{Transport: g.transport})))

	huge := new(big.Int).Lsh(big.NewInt(1), 100)
	params := &snowgate.PostRowsParams{Ack: new(snowgate.AckCommitted), Producer: new("till/7"), Offset: new(int64(0))}
	sent := clientsCall(api.PostRowsWithResponse(ctx, table, params, []snowgate.Row{
		{"id": huge, "props": []any{json.Number("9007199254740993")}}, {"id": 2, "price": 12345.5}, {"id": "x"}, {"id": 4, "other": 1},
	}))
	receipt := clientsCheckDecoded(t, sent.Receipt(), sent.Body)
	equal(t, "receipt", fmt.Sprintln(receipt.State, receipt.Accepted, receipt.Rejected, receipt.Errors[0].Column), "committed 1 3 PRICE\n")
	equal(t, "a receipt's problem", snowgate.ProblemOf(sent.Body), nil)

	sent = clientsCall(api.PostRowsWithResponse(ctx, table, params, []snowgate.Row{{"id": 5}}))
	problem := clientsCheckDecoded(t, snowgate.ProblemOf(sent.Body), sent.Body)
	equal(t, "problem", fmt.Sprintln(problem.Code, *problem.NextOffset, sent.Receipt()), "offset_mismatch 4 <nil>\n")
	producer := clientsCall(api.GetProducerWithResponse(ctx, table, "till/7", nil))
	equal(t, "next offset", clientsCheckDecoded(t, producer.JSON200, producer.Body).NextOffset, 4)

	tables := clientsCall(api.ListTablesWithResponse(ctx, nil))
	equal(t, "listed", clientsCheckDecoded(t, tables.JSON200, tables.Body).Tables[0].FullName, "DEV.PUBLIC."+table)
	one := clientsCall(api.GetTableWithResponse(ctx, table, nil))
	equal(t, "column", clientsCheckDecoded(t, one.JSON200, one.Body).Columns[0], snowgate.Column{Name: "ID", Type: "NUMBER(38,0)", Required: true})
	reset := clientsCall(api.ResetLaneWithResponse(ctx, table, one.JSON200.Lanes[0].Lane, nil, snowgate.ResetRequest{To: "latest", DryRun: true}))
	equal(t, "dry run", clientsCheckDecoded(t, reset.JSON200, reset.Body).DryRun, true)

	page := clientsCall(api.ListDeadLettersWithResponse(ctx, table, &snowgate.ListDeadLettersParams{Limit: new(2), Suspect: new(false)}))
	letters := clientsCheckDecoded(t, page.JSON200, page.Body)
	equal(t, "page", fmt.Sprint(len(letters.Items), letters.Total, letters.NextCursor != nil), "2 3 true")
	id := receipt.Errors[0].DeadLetterID
	letter := clientsCall(api.GetDeadLetterWithResponse(ctx, table, id, nil))
	equal(t, "letter", clientsCheckDecoded(t, letter.JSON200, letter.Body).Row, `{"id":2,"price":12345.5}`)

	replay := clientsCall(api.ReplayDeadLettersWithResponse(ctx, table, nil, snowgate.Selection{All: true}))
	equal(t, "still failing", clientsCheckDecoded(t, replay.JSON200, replay.Body).Errors[0].Code, snowgate.RowCodeOutOfRange)
	replay = clientsCall(api.ReplayDeadLettersWithResponse(ctx, table, nil, snowgate.Selection{ID: id, Row: `{"id":2,"price":123.45}`}))
	equal(t, "replayed", clientsCheckDecoded(t, replay.JSON200, replay.Body).Replayed, 1)
	discard := clientsCall(api.DiscardDeadLettersWithResponse(ctx, table, nil, snowgate.Selection{Code: "unknown_field"}))
	equal(t, "discarded", clientsCheckDecoded(t, discard.JSON200, discard.Body).Discarded, 1)
	equal(t, "deleted", clientsCall(api.DeleteDeadLetterWithResponse(ctx, table, receipt.Errors[1].DeadLetterID, nil)).StatusCode(), 204)

	a.awaitRead("SELECT COUNT(*) FROM "+table, "2")
	equal(t, "rows", a.read("SELECT id, price, TO_JSON(props) FROM "+table), huge.String()+",<null>,[9007199254740993] 2,123.45,<null>")

	routed := clientsCall(api.PostRoutedRowsWithResponse(ctx, "app", nil, []snowgate.Row{{"type": "click"}, {"type": "pageView"}, {"id": 1}}))
	receipt = clientsCheckDecoded(t, routed.Receipt(), routed.Body)
	equal(t, "routed receipt", fmt.Sprintln(receipt.Accepted, receipt.Tables[1].Table, receipt.Errors[0].Code), "2 APP_PAGE_VIEW no_route\n")
	status := clientsCall(api.StatusOf(ctx, receipt.StatusURL, waitTimeout))
	equal(t, "status", fmt.Sprintln(status.State, status.Pending, len(status.Tables)), "committed false 2\n")
	equal(t, "a table of the status", status.Tables[1].Table, "APP_PAGE_VIEW")
	_, err := api.StatusOf(ctx, "/v1/batches/cut", 0)
	contains(t, fmt.Sprint(err), "400 invalid_parameter")

	_, err = snowgate.New("localhost:8080", adminKey)
	equal(t, "a URL with no scheme is refused", err != nil && strings.Contains(err.Error(), "https://"), true)
}

func TestClientsTypeScriptTypesHoldRealReplies(t *testing.T) {
	t.Parallel()
	tsc, dir := tooltest.Find(t, clientsTSC), clientsProject(t, "testdata/clients/routes.ts")
	clientsMust(t, dir, tsc)
	a, g := clientsServeOddTable(t)
	run(t, tooltest.Find(t, "node"), filepath.Join(dir, "build/routes.js"), g.url, adminKey, clientsOddTable)
	a.awaitRead("SELECT COUNT(*) FROM "+clientsOddTable, "3")
	equal(t, "rows", a.read("SELECT id, price, ratio, TO_JSON(props) FROM "+clientsOddTable+" ORDER BY id"),
		`2,123.45,<null>,<null> 6,<null>,<null>,<null> 1267650600228229401496703205376,<null>,NaN,[-9007199254740993,"7"]`)
}
