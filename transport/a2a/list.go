package a2a

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
)

// The specification sets both page sizes.
const (
	defaultPageSize = 50
	maxPageSize     = 100
)

// noState matches no task.
const noState tasks.State = "none"

func (h *handler) ListTasks(ctx context.Context, request *protocol.ListTasksRequest) (*protocol.ListTasksResponse, error) {
	x := exchangeOf(ctx)
	query, err := readQuery(request)
	if err != nil {
		return nil, x.fail(err)
	}
	if h.otherContext(request.ContextID) {
		query.State = noState
	}
	page, err := h.host.Tasks(ctx, x.caller, query)
	if err != nil {
		return nil, x.fail(err)
	}
	response := &protocol.ListTasksResponse{Tasks: make([]*protocol.Task, len(page.Tasks)), TotalSize: page.Total, PageSize: query.Size}
	contextID := h.host.ContextID()
	for i, task := range page.Tasks {
		s := subjectOf(task, contextID)
		response.Tasks[i] = s.task(task)
		if query.Prompts {
			response.Tasks[i].History = s.history(task)
		}
		if !query.Answers {
			response.Tasks[i].Artifacts = nil
		}
	}
	if page.More {
		last := page.Tasks[len(page.Tasks)-1].Key()
		response.NextPageToken = fmt.Sprintf("%d.%s", last.UpdatedAt.UnixNano(), last.ID)
	}
	return response, nil
}

func readQuery(request *protocol.ListTasksRequest) (query tasks.Query, err error) {
	query = tasks.Query{State: StateOf(request.Status), Size: cmp.Or(request.PageSize, defaultPageSize), Answers: request.IncludeArtifacts}
	if query.Size < 1 || query.Size > maxPageSize {
		return query, wire.Errorf(wire.CodeRequestInvalid, "pageSize must be from 1 to %d", maxPageSize)
	}
	query.Prompts = request.HistoryLength != nil && *request.HistoryLength > 0
	if request.StatusTimestampAfter != nil {
		query.Since = *request.StatusTimestampAfter
	}
	if request.PageToken != "" {
		query.After, err = readPageToken(request.PageToken)
	}
	return query, err
}

// StateOf returns "" for no state, and one that matches no task for a state that no task has.
func StateOf(wanted protocol.TaskState) tasks.State {
	if wanted.String() == protocol.TaskStateUnspecified.String() { // It has two spellings.
		return ""
	}
	for state, name := range taskStates {
		if name == wanted {
			return state
		}
	}
	return noState
}

func readPageToken(token string) (*tasks.Key, error) {
	first, second, _ := strings.Cut(token, ".")
	nanoseconds, badTime := strconv.ParseInt(first, 10, 64)
	id, badID := uuid.Parse(second)
	if badTime != nil || badID != nil {
		return nil, wire.Errorf(wire.CodeRequestInvalid, "pageToken is not the nextPageToken of a page")
	}
	return &tasks.Key{UpdatedAt: time.Unix(0, nanoseconds), ID: id}, nil
}
