package handlers

import (
	"context"

	"github.com/labstack/echo/v4"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/cdc"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/router"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/middleware"
)

// A Router takes requests whose rows go to several tables, as *router.Router does.
type Router interface {
	Ingest(ctx context.Context, b *router.Request) (*ingest.Receipt, error)
	IngestChanges(ctx context.Context, b *router.Request, defaultLog table.Name, decoded *cdc.Decoded) (*ingest.Receipt, error)
	IngestWarehouse(ctx context.Context, b *router.Request, tracks table.Name, placer source.Placer) (*ingest.Receipt, error)
	// Refused is told of a batch that did not get as far as Ingest.
	Refused(b *ingest.Batch, err error)
}

type routes struct {
	router Router
}

// post makes every check that needs no body before it reads one.
func (h *routes) post(c echo.Context, r *route.Route) error {
	x := middleware.From(c)
	batch := &router.Request{Batch: ingest.Batch{Table: x.Table(), Origin: x.Key().Name}, Route: r, Covers: x.Key().Covers, Admit: x.AdmitEach()}
	err := readParameters(c.Request(), &batch.Batch)
	if err == nil && batch.Offset != nil {
		err = problem.Errorf(problem.InvalidParameter, "a route takes no offset, which counts a producer's rows in one table; retry with an Idempotency-Key instead")
	}
	if err != nil {
		h.router.Refused(&batch.Batch, err)
		return err
	}
	if err := readBody(c.Request(), x, &batch.Batch, h.router.Refused); err != nil {
		return replyToProducer(x, &batch.Batch, nil, err)
	}
	receipt, err := h.router.Ingest(c.Request().Context(), batch)
	return replyToProducer(x, &batch.Batch, receipt, err)
}
