package shipper_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/coretest"
	"github.com/snowgate/snowgate/internal/shipper"
	"github.com/snowgate/snowgate/internal/table"
)

func TestRefusedRowsAreExactLettersOnlyIfTheCountsAgree(t *testing.T) {
	narrow := coretest.NumberColumn("ID")
	narrow.Type.Precision = 1
	for name, c := range map[string]struct {
		ids  []int
		want []string
	}{
		"one bad row":  {[]int{10, 2}, []string{`{"ID":10} out_of_range false`}},
		"two bad rows": {[]int{10, 2, 30}, []string{`{"ID":10} out_of_range true`, `{"ID":30} out_of_range true`}},
		"no bad row":   {[]int{1, 2}, []string{`{"ID":1} snowflake_refused true`, `{"ID":2} snowflake_refused true`}},
	} {
		letters := &coretest.Letters{}
		coretest.RunCase(t, name, func(r *coretest.Rig) {
			r.Inject("append", 1, coretest.ErrRefuseRow)
			r.Buffers(c.ids...)
			r.Locked(func() { r.TableColumns[coretest.TableName("EVENTS")] = table.Schema{narrow} })
			r.Equal("drain", r.Close(time.Minute), nil)
			r.Equal("letters", letters.Lines(), c.want)
		}, letters.Install)
	}
}

func TestARowThatLacksANewFieldIsFoundToBeTheRefusedOne(t *testing.T) {
	letters := &coretest.Letters{}
	retype := func(r *coretest.Rig, text string) {
		typ, _ := table.ParseType(text)
		r.Locked(func() {
			r.TableColumns[coretest.TableName("EVENTS")] = table.Schema{coretest.NumberColumn("ID"), {Name: "V", Type: typ, Nullable: true}}
		})
	}
	coretest.Run(t, func(r *coretest.Rig) {
		retype(r, "OBJECT(a INT)")
		r.Inject("append", 1, coretest.ErrRefuseRow)
		r.Post(`[{"id":1,"v":{}},{"id":2}]`, ingest.Batch{Ack: ingest.AckBuffered})
		retype(r, "OBJECT(a INT, b INT)")
		r.Equal("drain", r.Close(time.Minute), nil)
		r.Equal("letters", letters.Lines(), []string{`{"ID":1,"V":{"a":null}} type_mismatch false`})
	}, letters.Install)
}

// The memory journal joins the small batches of a backlog, whoever sent them.
func TestLettersFromABacklogNameTheirOwnBatchesAndOrigins(t *testing.T) {
	for name, fail := range map[string]func(*coretest.Rig){
		"refused rows": func(r *coretest.Rig) {
			r.Locked(func() {
				r.Errors = coretest.ErrorTable{Logging: true, Refuses: func(row string) bool { return strings.Contains(row, "NOTE") }}
			})
		},
		"a dropped column": func(r *coretest.Rig) { setColumns(r, "ID") },
	} {
		letters := &coretest.Letters{}
		coretest.RunCase(t, name, func(r *coretest.Rig) {
			r.Inject("open", -1, coretest.ChannelError(shipper.Retry))
			var want, got []string
			for id := range 300 {
				body, origin := coretest.Rows(id), fmt.Sprint("origin", id%2)
				if id%101 != 50 {
					r.Post(body, ingest.Batch{Origin: origin, Ack: ingest.AckBuffered})
					continue
				}
				bad := fmt.Sprintf(`{"NOTE":"%d"}`, id)
				receipt := r.Post(body+bad, ingest.Batch{Origin: origin, Ack: ingest.AckBuffered})
				want = append(want, fmt.Sprintln(bad, receipt.BatchID, origin))
			}
			fail(r)
			r.ClearFaults()
			r.Equal("drain", r.Close(time.Hour), nil)
			for _, letter := range letters.All() {
				got = append(got, fmt.Sprintln(string(letter.Row), letter.BatchID, letter.Origin))
			}
			r.Equal("letters", got, want)
			r.Equal("memory in use", r.Budget.Used(), 0)
		}, letters.Install)
	}
}
