// Prints, as JSON, the dynamic-config settings that some Go modules declare.
//
// Usage: go run settings.go GOROOT MODULE=FOLDER...
//
// It type-checks the source and builds none of it, so it also reads a release that this toolchain cannot build.
// Imports from other modules stay unresolved; a type that depends on one is reported as "any".
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"go/ast"
	"go/build"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

type object = map[string]any

var (
	constructor = regexp.MustCompile(`^New(\w+?)(Bool|Int|Float|String|Duration|Map|Typed)Setting(\w*)$`)
	declaration = regexp.MustCompile(`New\w+Setting\w*(\[.*\])?\(\s*"`)
	restart     = regexp.MustCompile(`(?i)requires?\s+(a|service|server)\s+restart`)

	positions = token.NewFileSet()
	info      = &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{},
		Defs:  map[*ast.Ident]types.Object{},
		Uses:  map[*ast.Ident]types.Object{},
	}
	modules     = map[string]string{}
	declaring   = map[string]bool{}
	definitions = map[types.Object]ast.Node{}
	settings    = map[string]object{}
)

type importer map[string]*types.Package

func (loaded importer) Import(path string) (*types.Package, error) {
	if loaded[path] != nil {
		return loaded[path], nil
	}
	files := parse(path)
	if files == nil {
		return nil, errors.New("not in the given modules")
	}
	checker := types.Config{Importer: loaded, IgnoreFuncBodies: !declaring[path], Error: func(error) {}}
	loaded[path], _ = checker.Check(path, positions, files, info)
	for _, file := range files {
		rememberDefinitions(file)
	}
	for _, file := range files {
		for _, declared := range file.Decls {
			if variables, ok := declared.(*ast.GenDecl); ok && declaring[path] {
				eachCall(variables, addSetting)
			}
		}
	}
	return loaded[path], nil
}

func parse(path string) (files []*ast.File) {
	for module, root := range modules {
		if rest, ok := strings.CutPrefix(path+"/", module+"/"); ok {
			found, _ := build.ImportDir(filepath.Join(root, rest), 0)
			for _, name := range found.GoFiles {
				file, err := parser.ParseFile(positions, filepath.Join(found.Dir, name), nil, parser.SkipObjectResolution)
				if err != nil {
					log.Fatal(err)
				}
				files = append(files, file)
			}
		}
	}
	return files
}

func rememberDefinitions(file *ast.File) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			definitions[info.Defs[node.Name]] = node
			return false
		case *ast.ValueSpec:
			for index, value := range node.Values {
				definitions[info.Defs[node.Names[index]]] = value
			}
		}
		return true
	})
}

func eachCall(root ast.Node, visit func(*ast.CallExpr)) {
	ast.Inspect(root, func(node ast.Node) bool {
		if call, ok := node.(*ast.CallExpr); ok {
			visit(call)
		}
		return true
	})
}

// The identifier that an expression ends in, without its package and type arguments.
func nameOf(node ast.Node) *ast.Ident {
	switch node := node.(type) {
	case *ast.Ident:
		return node
	case *ast.SelectorExpr:
		return node.Sel
	case *ast.IndexExpr:
		return nameOf(node.X)
	}
	return &ast.Ident{}
}

// What a name stands for, or the expression itself.
func resolve(node ast.Node) ast.Node {
	if used := info.Uses[nameOf(node)]; used != nil && definitions[used] != nil {
		return resolve(definitions[used])
	}
	return node
}

func addSetting(call *ast.CallExpr) {
	parts := constructor.FindStringSubmatch(nameOf(call.Fun).Name)
	if parts == nil {
		return
	}
	fallback := call.Args[len(call.Args)-2]
	setting := object{"scope": parts[1], "default": valueOf(fallback), "type": shapeOf(info.TypeOf(fallback))}
	switch parts[2] {
	case "Map":
		setting["type"] = object{"map": "any"}
	case "Bool", "Int", "Float", "String", "Duration":
		setting["type"] = strings.ToLower(parts[2])
	}
	switch parts[3] {
	case "WithConverter":
		setting["type"] = inputOf(call.Args[1])
	case "WithConstrainedDefault":
		splitDefaults(setting, fallback)
	}
	if description, _ := valueOf(call.Args[len(call.Args)-1]).(string); restart.MatchString(description) {
		setting["restart"] = true
	}
	settings[valueOf(call.Args[0]).(string)] = setting
}

// Some keys have defaults for single task queues, which beat a cluster-wide entry.
func splitDefaults(setting object, defaults ast.Expr) {
	item := info.TypeOf(defaults).(*types.Slice).Elem().(*types.Named)
	setting["type"] = shapeOf(item.TypeArgs().At(0))
	byQueue := object{}
	for _, entry := range valueOf(defaults).([]any) {
		constraints, _ := entry.(object)["Constraints"].(object)
		if queue, ok := constraints["TaskQueueName"].(string); ok {
			byQueue[queue] = entry.(object)["Value"]
		} else if len(constraints) == 0 {
			setting["default"] = entry.(object)["Value"]
		}
	}
	setting["queueDefaults"] = byQueue
}

// What a custom converter accepts: whatever it first decodes or asserts its input to be.
func inputOf(converter ast.Expr) any {
	var shape any
	ast.Inspect(resolve(converter), func(node ast.Node) bool {
		if shape != nil {
			return false
		}
		switch node := node.(type) {
		case *ast.TypeAssertExpr:
			if node.Type != nil && shapeOf(info.TypeOf(node.Type)) == "string" {
				shape = "string"
			}
		case *ast.CallExpr:
			if held, ok := resolve(node.Fun).(*ast.CallExpr); ok {
				node = held
			}
			switch nameOf(node.Fun).Name {
			case "ConvertGradualChange":
				shape = object{"gradual": shapeOf(info.TypeOf(node.Args[0]))}
			case "Decode":
				shape = shapeOf(info.TypeOf(node.Args[len(node.Args)-1]))
			case "ConvertStructure":
				shape = shapeOf(info.TypeOf(node.Args[0]))
				if index, ok := node.Fun.(*ast.IndexExpr); ok {
					shape = shapeOf(info.TypeOf(index.Index))
				}
			}
		}
		return true
	})
	if shape == nil {
		return "any"
	}
	return shape
}

func shapeOf(kind types.Type) any {
	if kind == nil {
		return "any"
	}
	switch types.Unalias(kind).String() {
	case "time.Duration":
		return "duration"
	case "time.Time":
		return "any"
	}
	// These two methods mark types that the server also reads from text.
	for _, method := range []string{"DynamicConfigParseHook", "Descriptor"} {
		if found, _, _ := types.LookupFieldOrMethod(kind, true, nil, method); found != nil {
			return "any"
		}
	}
	switch kind := kind.Underlying().(type) {
	case *types.Basic:
		for flag, name := range map[types.BasicInfo]string{
			types.IsBoolean: "bool", types.IsInteger: "int", types.IsFloat: "float", types.IsString: "string",
		} {
			if kind.Info()&flag != 0 {
				return name
			}
		}
	case *types.Pointer:
		return shapeOf(kind.Elem())
	case *types.Slice:
		return object{"list": shapeOf(kind.Elem())}
	case *types.Map:
		return object{"map": shapeOf(kind.Elem())}
	case *types.Struct:
		fields := object{}
		for field := range kind.Fields() {
			if field.Exported() {
				fields[field.Name()] = shapeOf(field.Type())
			}
		}
		return object{"fields": fields}
	}
	return "any"
}

// The value of a constant or a literal; nil where only running the code would tell.
func valueOf(expression ast.Expr) any {
	if known := info.Types[expression]; known.Value != nil {
		whole, _ := constant.Int64Val(constant.ToInt(known.Value))
		switch shapeOf(known.Type) {
		case "duration":
			return time.Duration(whole).String()
		case "int":
			return whole
		case "float":
			number, _ := constant.Float64Val(known.Value)
			return number
		}
		return constant.Val(known.Value)
	}
	switch node := resolve(expression).(type) {
	case *ast.CallExpr:
		if nameOf(node.Fun).Name == "StaticGradualChange" {
			return valueOf(node.Args[0])
		}
	case *ast.CompositeLit:
		return literal(node)
	case ast.Expr:
		if node != expression {
			return valueOf(node)
		}
	}
	return nil
}

func literal(node *ast.CompositeLit) any {
	items, fields := []any{}, object{}
	for _, element := range node.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			fields[nameOf(pair.Key).Name] = valueOf(pair.Value)
		} else {
			items = append(items, valueOf(element))
		}
	}
	if _, isList := node.Type.(*ast.ArrayType); isList {
		return items
	}
	return fields
}

var (
	importLine = regexp.MustCompile(`(?m)^(?:import|\t) ?(?:\S+ )?"(go\.temporal\.io/\S+)"`)
	imported   = map[string]bool{}
)

func findDeclaringPackages(module, root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(filepath.Join(root, path))
		if bytes.Contains(source, []byte("dynamicconfig")) && declaration.Match(source) {
			declaring[filepath.Join(module, filepath.Dir(path))] = true
		}
		for _, match := range importLine.FindAllSubmatch(source, -1) {
			imported[string(match[1])] = true
		}
		return err
	})
}

func main() {
	for _, standard := range []string{"time", "math"} {
		modules[standard] = filepath.Join(os.Args[1], "src", standard)
	}
	for _, argument := range os.Args[2:] {
		module, root, _ := strings.Cut(argument, "=")
		modules[module] = root
		if err := findDeclaringPackages(module, root); err != nil {
			log.Fatal(err)
		}
	}
	loaded := importer{}
	for path := range declaring {
		// A package that nothing imports is not in the server, which ignores its keys.
		if !imported[path] {
			continue
		}
		if _, err := loaded.Import(path); err != nil {
			log.Fatal(path, err)
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(settings); err != nil {
		log.Fatal(err)
	}
}
