package sink

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/journal/pulled"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
)

// formatCheckpoint writes one as an offset token holds it.
func formatCheckpoint(c source.Checkpoint) string {
	return fmt.Sprintf("%d.%d.%s", c.Offset, c.Index, url.QueryEscape(c.History))
}

// fieldSeparator divides the fields of a table's offset token: its checkpoint, the position up to
// which all was safe when it was written, and the digest of its source's route.
const fieldSeparator = "!"

// checkpointAt returns what the token of a table's channel holds at a position.
func (w *writer) checkpointAt(at, safe source.Position) string {
	return formatCheckpoint(source.Checkpoint{History: w.partition.History, Position: at}) +
		fieldSeparator + formatCheckpoint(source.Checkpoint{Position: safe}) +
		fieldSeparator + w.destination.Load().routeDigest()
}

// safePosition returns that up to which a stream's records are committed, or kept.
func (w *writer) safePosition(s *stream) source.Position {
	safe, _ := w.Committed()
	if s.hasProgress && s.committed.Safe().Compare(safe) > 0 {
		return s.committed.Safe()
	}
	return safe
}

// routeDigest stands for which records go to which table. It is empty without a route.
func (d *Destination) routeDigest() string {
	if d.Route == nil {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", d.Route.By, d.Route.Template.Name(), d.Route.CatchAll()))
	return fmt.Sprintf("%x", sum[:4])
}

// findSuspects returns after which position a checkpoint may have passed records that are not in
// its table, and why. Both are nil if it has passed none.
func (w *writer) findSuspects(start pulled.Start) (after *source.Position, why *row.Error) {
	const advice = "; look in the table before a replay"
	_, rest, _ := strings.Cut(start.Checkpoint, fieldSeparator)
	safe, _ := parseCheckpoint(rest)
	_, digest, _ := strings.Cut(rest, fieldSeparator)
	switch {
	case digest != w.destination.Load().routeDigest():
		return &source.Position{}, &row.Error{Code: row.NoRoute, Message: "this record was on its way when its source's route changed, and may have reached this table, another or none" + advice}
	case start.Unreviewed > 0:
		return &safe.Position, &row.Error{Code: journal.SnowflakeRefused, Message: "Snowflake refused some of the rows that travelled with this one, and their writer stopped before it knew which" + advice}
	}
	return nil, nil
}

// parseCheckpoint gives the zero value for any other text.
func parseCheckpoint(text string) (c source.Checkpoint, ok bool) {
	text, _, _ = strings.Cut(text, fieldSeparator)
	offset, text, _ := strings.Cut(text, ".")
	index, history, _ := strings.Cut(text, ".")
	var errs [3]error
	c.Offset, errs[0] = strconv.ParseUint(offset, 10, 64)
	c.Index, errs[1] = strconv.ParseUint(index, 10, 64)
	c.History, errs[2] = url.QueryUnescape(history)
	if errors.Join(errs[:]...) != nil {
		return source.Checkpoint{}, false
	}
	return c, true
}

func (w *writer) Checkpoint(ctx context.Context, name table.Name) (source.Checkpoint, error) {
	s := w.streamOf(name)
	if err := w.retry(ctx, func() error { return w.openIfExists(ctx, s) }); err != nil || s.lane == nil {
		return source.Checkpoint{}, err
	}
	committed, _ := parseCheckpoint(s.lane.Committed())
	committed.SuspectAfter = s.committed.SuspectAfter
	return committed, nil
}

func (w *writer) SetCheckpoint(ctx context.Context, name table.Name, at source.Position) error {
	if err := w.Flush(ctx); err != nil {
		return err
	}
	s := w.streamOf(name)
	if err := w.retry(ctx, func() error { return w.openIfExists(ctx, s) }); err != nil || s.lane == nil {
		return err
	}
	token := s.lane.TokenFor(w.checkpointAt(at, at))
	old, _ := parseCheckpoint(s.lane.Committed())
	// The quarantine may be ahead even of a table that has no checkpoint.
	isRewind := at.Compare(old.Position) < 0 || at == source.Position{}
	w.closeLane(laneID{table: name})
	delete(w.written, s.lane)
	*s = stream{table: name, owner: s.owner, calledOnOpen: true, letters: s.letters}
	return w.retry(ctx, func() error {
		if err := w.checkOwner(ctx); err != nil {
			return err
		}
		if isRewind {
			if err := w.forgetQuarantined(ctx, name); err != nil {
				return err
			}
		}
		return w.opts.Tokens.SetOffsetToken(ctx, name, w.channelName(0), token)
	})
}
