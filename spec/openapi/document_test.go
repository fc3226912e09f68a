package openapi

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// addition marks what Agentweaver's protocol lacks.
const addition = "x-agenthost-addition"

// api is one OpenAPI file.
type api struct {
	title, description string
	// top has further members of the document.
	top        object
	operations []operation
	closed     func(shape) bool
	// common returns the parameters and the responses that an authenticated operation has.
	common func(operation) (parameters []any, responses object)
	// components returns those that are not schemas.
	components func(*schemas) object
}

// operation is a POST if it has a request, and a GET otherwise.
type operation struct {
	tag, path, id, summary string
	request, reply         reflect.Type

	description         string
	anonymous, addition bool
	parameters          []any
	replyHeaders        object
	// responses are the operation's own, beside 200.
	responses object
}

func get[Reply any](path, id, summary string) operation {
	return operation{path: path, id: id, summary: summary, reply: reflect.TypeFor[Reply]()}
}

func post[Request, Reply any](path, id, summary string) operation {
	o := get[Reply](path, id, summary)
	o.request = reflect.TypeFor[Request]()
	return o
}

func (o operation) note(description string) operation { o.description = description; return o }
func (o operation) public() operation                 { o.anonymous = true; return o }
func (o operation) ours() operation                   { o.addition = true; return o }
func (o operation) sets(header ...any) operation      { o.replyHeaders = header; return o }

func (o operation) takes(parameters ...object) operation {
	o.parameters = list(parameters...)
	return o
}

func (o operation) or(status int, meaning string) operation {
	o.responses = o.responses.with(strconv.Itoa(status), response(meaning, nil))
	return o
}

func tagged(tag string, operations ...operation) []operation {
	for i := range operations {
		operations[i].tag = tag
	}
	return operations
}

func content(schema object) object { return object{"application/json", object{"schema", schema}} }

// The bodies that are not JSON.
type (
	archive struct{}
	patch   struct{}
)

func body(s *schemas, t reflect.Type) object {
	switch t {
	case reflect.TypeFor[archive]():
		return object{wire.MediaTypeSeed, object{"schema", object{"type", "string", "format", "binary"}}}
	case reflect.TypeFor[patch]():
		return object{wire.MediaTypePatch, object{"schema", object{"type", "string", "format", "binary"}}}
	}
	return content(s.of(t))
}

// response has no body if schema is nil.
func response(description string, schema object, headers ...any) object {
	r := object{"description", description, "headers", object{"Cache-Control", ref("headers", "NoStore")}.with(headers...)}
	if schema != nil {
		r = r.with("content", content(schema))
	}
	return r
}

func parameter(in, name, description string, schema object) object {
	return object{"name", name, "in", in, "description", description, "schema", schema}
}

var (
	noStore = object{"required", true, "schema", object{"type", "string", "pattern", "no-store"}}
	bearer  = object{"bearer", object{"type", "http", "scheme", "bearer", "bearerFormat", "JWT"}}
)

// render returns the document, and the keys of memberRules that it used.
func (a api) render() (object, []string) {
	s := &schemas{closed: a.closed, inRequest: true, named: map[string]object{}, applied: map[string]bool{}}
	for _, o := range a.operations {
		if o.request != nil {
			body(s, o.request)
		}
	}
	s.inRequest = false
	var paths object
	for _, o := range a.operations {
		method := "post"
		if o.request == nil {
			method = "get"
		}
		if last := len(paths) - 2; last >= 0 && paths[last] == o.path { // The methods of one path stand together.
			paths[last+1] = paths[last+1].(object).with(method, a.describe(s, o))
		} else {
			paths = paths.with(o.path, object{method, a.describe(s, o)})
		}
	}
	components := a.components(s).with("securitySchemes", bearer)
	info := object{"title", a.title, "version", strconv.Itoa(wire.ContractVersion), "description", a.description}
	return object{"openapi", "3.1.0", "info", info}.with(a.top...).with(
		"security", list(object{"bearer", []any{}}),
		"paths", paths,
		"components", components.with("schemas", s.components()),
	), slices.Collect(maps.Keys(s.applied))
}

func (a api) describe(s *schemas, o operation) object {
	out := object{"operationId", o.id, "tags", list(o.tag), "summary", o.summary}
	if o.description != "" {
		out = out.with("description", o.description)
	}
	if o.addition {
		out = out.with(addition, true)
	}
	parameters := append(pathParameters(s, o.path), o.parameters...)
	responses := object{"200", response("Done.", nil, o.replyHeaders...).with("content", body(s, o.reply))}.with(o.responses...)
	if o.anonymous {
		out = out.with("security", []any{})
	} else {
		moreParameters, moreResponses := a.common(o)
		parameters, responses = append(parameters, moreParameters...), responses.with(moreResponses...)
	}
	if parameters != nil {
		out = out.with("parameters", parameters)
	}
	if o.request != nil {
		out = out.with("requestBody", object{"required", true, "content", body(s, o.request)})
	}
	return out.with("responses", responses)
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

func pathParameters(s *schemas, path string) (parameters []any) {
	for _, match := range wildcard.FindAllString(path, -1) {
		var schema object
		name := strings.Trim(match, "{}")
		switch name {
		case "runtimeInstanceId", "eventId":
			schema = like[wire.UUID](s)
		case "kind":
			schema = oneOf("TurnContent", "SdkCache")
		default:
			schema = like[Identifier](s)
		}
		parameters = append(parameters, object{"name", name, "in", "path", "required", true, "schema", schema})
	}
	return parameters
}

// sharedParameters are the headers that a caller sends to the host, and the host passes on.
func sharedParameters(s *schemas) object {
	return object{
		"Tenant", parameter("header", wire.HeaderTenant, "The caller's tenant. The host passes it on with the bearer.", like[Identifier](s)),
		"Traceparent", parameter("header", "traceparent", "W3C trace context. The host continues it in its calls to the owners.",
			object{"type", "string"}).with(addition, true),
	}
}

var sharedParameterRefs = list(ref("parameters", "Tenant"), ref("parameters", "Traceparent"))
