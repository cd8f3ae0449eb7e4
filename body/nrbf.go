package body

import (
	"bytes"
	"errors"
	"fmt"
)

// RecordTypeEnumeration (MS-NRBF 2.1.2.1).
const (
	nrbfClassWithID                    = 1
	nrbfSystemClassWithMembers         = 2
	nrbfClassWithMembers               = 3
	nrbfSystemClassWithMembersAndTypes = 4
	nrbfClassWithMembersAndTypes       = 5
	nrbfObjectString                   = 6
	nrbfBinaryArray                    = 7
	nrbfPrimitiveTyped                 = 8
	nrbfReference                      = 9
	nrbfNull                           = 10
	nrbfMessageEnd                     = 11
	nrbfLibrary                        = 12
	nrbfNullMultiple256                = 13
	nrbfNullMultiple                   = 14
	nrbfPrimitiveArray                 = 15
	nrbfObjectArray                    = 16
	nrbfStringArray                    = 17
)

// nrbfObject is a class instance, an array or a string.
type nrbfObject struct {
	class      *nrbfClass
	values     []nrbfValue
	json       string // all of a string or of an array of primitives
	shape      *nrbfShape
	references int32
	isString   bool
	shown      bool
}

// nrbfValue is a member or an item. It is small, since a body can hold one in each byte.
type nrbfValue struct {
	n         int32 // a primitive's offset in the body, the length of a run of nulls, or else the id of an object
	primitive nrbfPrimitive
	null      bool
}

func (v nrbfValue) isObject() bool { return v.primitive == 0 && !v.null }

func (v nrbfValue) nulls() int32 {
	if v.null {
		return v.n
	}
	return 0
}

type nrbfClass struct {
	name       string
	members    []string
	primitives []nrbfPrimitive // for each member; 0 if it is a record of its own
}

// nrbfParser reads a BinaryFormatter stream into a graph of plain data.
type nrbfParser struct {
	reader
	objects map[int32]*nrbfObject
	uses    []int32
	depth   int
	values  int
	untyped string // a class that came without its members' types
}

// isNRBF looks for a SerializationHeaderRecord of version 1.0.
func isNRBF(body []byte) bool {
	return len(body) >= 17 && body[0] == 0 && bytes.Equal(body[9:17], []byte{1, 0, 0, 0, 0, 0, 0, 0})
}

func decodeNRBF(body []byte) (Decoded, error) {
	p := nrbfParser{reader: newReader("NRBF", body), objects: map[int32]*nrbfObject{}}
	p.Uint8("RecordTypeEnum")
	root := p.id("RootId")
	p.take("Version", 12)
	for p.Err() == nil && p.peek() != nrbfMessageEnd {
		if value := p.record(); !value.isObject() {
			p.failf("RecordTypeEnum", "a value outside any object")
		}
	}
	p.Uint8("MessageEnd")
	if err := p.Err(); err != nil {
		if p.untyped != "" && !errors.Is(err, ErrLimit) {
			err = fmt.Errorf("%w (class %q came without member types, which only its assembly knows)", err, p.untyped)
		}
		return Decoded{}, err
	}
	for _, id := range append(p.uses, root) {
		if p.objects[id] == nil {
			return Decoded{}, fmt.Errorf("no object has the id %d", id)
		}
		p.objects[id].references++
	}
	return showNRBF(p.objects, root, body)
}

func (p *nrbfParser) id(field string) int32 { return int32(p.number(field, 4)) }

func (p *nrbfParser) record() nrbfValue {
	record := p.Uint8("RecordTypeEnum")
	for record == nrbfLibrary {
		p.id("LibraryId")
		p.text("LibraryName")
		record = p.Uint8("RecordTypeEnum")
	}
	switch record {
	case nrbfPrimitiveTyped:
		return p.primitiveValue(p.primitiveType())
	case nrbfReference:
		return nrbfValue{n: p.id("IdRef")}
	case nrbfNull:
		return nrbfValue{n: 1, null: true}
	case nrbfNullMultiple256, nrbfNullMultiple:
		size := 1
		if record == nrbfNullMultiple {
			size = 4
		}
		nulls := p.count("NullCount", size)
		if nulls == 0 {
			p.failf("NullCount", "zero")
		}
		return nrbfValue{n: int32(nulls), null: true}
	case nrbfClassWithID, nrbfSystemClassWithMembers, nrbfClassWithMembers, nrbfSystemClassWithMembersAndTypes,
		nrbfClassWithMembersAndTypes, nrbfObjectString, nrbfBinaryArray, nrbfPrimitiveArray, nrbfObjectArray, nrbfStringArray:
		return nrbfValue{n: p.object(record)}
	}
	p.failf("RecordTypeEnum", "unexpected record %d", record)
	return nrbfValue{}
}

func (p *nrbfParser) object(record byte) int32 {
	id, object := p.id("ObjectId"), &nrbfObject{}
	if p.objects[id] != nil {
		p.failf("ObjectId", "%d is used twice", id)
	}
	if p.objects[id] = object; len(p.objects) > MaxObjects {
		p.failf("ObjectId", "%w: more than %d objects", ErrLimit, MaxObjects)
	}
	if p.depth++; p.depth > MaxDepth {
		p.fail("ObjectId", errTooDeep)
	}
	switch record {
	case nrbfObjectString:
		object.json, object.isString = p.text("Value"), true
	case nrbfObjectArray, nrbfStringArray:
		p.items(object, p.count("Length", 4), 0)
	case nrbfPrimitiveArray:
		p.items(object, p.count("Length", 4), p.primitiveType())
	case nrbfBinaryArray:
		p.binaryArray(object)
	default:
		object.class = p.class(record)
		p.fill(object, len(object.class.members))
	}
	p.depth--
	return id
}

// class reads the description that comes before an instance's members (MS-NRBF 2.3).
func (p *nrbfParser) class(record byte) *nrbfClass {
	if record == nrbfClassWithID {
		id := p.id("MetadataId")
		if earlier := p.objects[id]; earlier != nil && earlier.class != nil {
			return earlier.class
		}
		p.failf("MetadataId", "no class has the id %d", id)
		return &nrbfClass{}
	}
	class := &nrbfClass{name: p.text("Name")}
	for n := p.count("MemberCount", 4); n > 0 && p.admit(); n-- {
		class.members = append(class.members, p.text("MemberNames"))
	}
	class.primitives = make([]nrbfPrimitive, len(class.members))
	if record == nrbfSystemClassWithMembersAndTypes || record == nrbfClassWithMembersAndTypes {
		for i, binaryType := range p.take("BinaryTypeEnums", len(class.members)) {
			class.primitives[i] = p.additionalInfo(binaryType)
		}
	} else {
		p.untyped = class.name
	}
	if record == nrbfClassWithMembers || record == nrbfClassWithMembersAndTypes {
		p.id("LibraryId")
	}
	return class
}

// additionalInfo reads what follows a BinaryTypeEnumeration (MS-NRBF 2.3.1.2). Only a primitive's type matters:
// every other value comes as a record that describes itself.
func (p *nrbfParser) additionalInfo(binaryType byte) nrbfPrimitive {
	const primitive, systemClass, class, primitiveArray = 0, 3, 4, 7
	switch {
	case binaryType == primitive:
		return p.primitiveType()
	case binaryType == primitiveArray:
		p.primitiveType()
	case binaryType == systemClass:
		p.text("ClassName")
	case binaryType == class:
		p.text("TypeName")
		p.id("LibraryId")
	case binaryType > primitiveArray:
		p.failf("BinaryTypeEnum", "unknown type %d", binaryType)
	}
	return 0
}

// admit counts a value against the limit, and reports whether to go on.
func (p *nrbfParser) admit() bool {
	if p.values++; p.values > MaxValues {
		p.failf("Value", "%w: more than %d values", ErrLimit, MaxValues)
	}
	return p.Err() == nil
}

// fill reads an object's members or items.
func (p *nrbfParser) fill(object *nrbfObject, count int) {
	for i := 0; i < count && p.admit(); {
		var value nrbfValue
		if object.class != nil && object.class.primitives[i] != 0 {
			value = p.primitiveValue(object.class.primitives[i])
		} else if value = p.record(); value.isObject() {
			p.uses = append(p.uses, value.n)
		}
		if int(value.nulls()) > count-i {
			p.failf("NullCount", "%d nulls for %d places", value.n, count-i)
			return
		}
		object.values = append(object.values, value)
		i += max(1, int(value.nulls()))
	}
}
