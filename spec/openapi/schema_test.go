package openapi

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/spec/wire"
)

// shape is what decides whether an object may have further members.
type shape struct {
	// inRequest is whether some request of the document holds it.
	inRequest bool
	// keepsUnknown is whether the host keeps, and passes on, members that an owner adds.
	keepsUnknown bool
}

// schemas collects the components of one document. Add every request before any reply.
type schemas struct {
	closed    func(shape) bool
	inRequest bool
	named     map[string]object
	// applied has the keys of memberRules that were used.
	applied map[string]bool
}

func (s *schemas) components() (all object) {
	for _, name := range slices.Sorted(maps.Keys(s.named)) {
		all = all.with(name, s.named[name])
	}
	return all
}

func (s *schemas) of(t reflect.Type) object {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[jsontext.Value]():
		return object{"description", "Any JSON value."}
	case scalars[t] != nil:
		return s.define(t, func(reflect.Type) object { return scalars[t] })
	case kind == reflect.Struct:
		return s.define(t, s.structure)
	case kind == reflect.String && t.PkgPath() != "":
		return s.define(t, enumeration)
	case kind == reflect.Pointer:
		return object{"oneOf", list(s.of(t.Elem()), object{"type", "null"})}
	case t == reflect.TypeFor[[]byte]():
		return base64
	case kind == reflect.Slice:
		return object{"type", "array", "items", s.of(t.Elem())}
	case kind == reflect.Map:
		return object{"type", "object", "propertyNames", s.of(t.Key()), "additionalProperties", s.of(t.Elem())}
	case primitives[kind] != "":
		return object{"type", primitives[kind]}
	}
	panic("no schema for " + t.String())
}

var primitives = map[reflect.Kind]string{
	reflect.Bool: "boolean", reflect.String: "string", reflect.Float64: "number",
	reflect.Int: "integer", reflect.Int64: "integer", reflect.Uint32: "integer", reflect.Uint64: "integer",
}

func (s *schemas) define(t reflect.Type, build func(reflect.Type) object) object {
	if s.named[t.Name()] == nil {
		schema := build(t)
		if summary := wireSource().summary(t.Name()); summary != "" && scalars[t] == nil {
			schema = object{"description", summary}.with(schema...)
		}
		s.named[t.Name()] = schema
	}
	return ref("schemas", t.Name())
}

func enumeration(t reflect.Type) object {
	values := wireSource().valuesOf(t.Name())
	if len(values) == 0 {
		panic(t.String() + " has no constants: add it to scalars")
	}
	return oneOf(values...)
}

func (s *schemas) structure(t reflect.Type) object {
	var properties object
	var required []any
	form := shape{inRequest: s.inRequest}
	for _, field := range reflect.VisibleFields(t) {
		form.keepsUnknown = form.keepsUnknown || field.Type == reflect.TypeFor[wire.Extra]()
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		if option == "" {
			required = append(required, name)
		} else if field.Type.Kind() == reflect.Pointer {
			field.Type = field.Type.Elem() // It is left out, and so never null.
		}
		properties = properties.with(name, s.member(t.Name(), name, field.Type))
	}
	schema := object{"type", "object"}
	if s.closed(form) {
		schema = schema.with("additionalProperties", false)
	}
	if required != nil {
		schema = schema.with("required", required)
	}
	return schema.with("properties", properties)
}

func (s *schemas) member(parent, name string, t reflect.Type) object {
	for _, key := range []string{parent + "." + name, name} {
		if rule := memberRules[key]; rule != nil {
			s.applied[key] = true
			return rule(s)
		}
	}
	return s.of(t)
}
