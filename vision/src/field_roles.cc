#include "vision/src/field_roles.h"

#include <map>
#include <string>
#include <vector>

#include "runtime/interface/stages/map.h"
#include "vision/interface/annotations.h"
#include "vision/src/annotations.h"
#include "vision/src/image_program.h"
#include "vision/src/image_rewrites.h"

namespace mirrorfeed::internal {
namespace {

using Roles = std::map<std::string, FieldRole>;
using RoleKind = FieldRole::Kind;

void AddMapsRoles(const Node& map, const MapStep& step, Roles& roles) {
  const FunctionDef& function = *step.function;
  const ElementSpec& input = map.inputs()[0]->properties().spec;
  const std::string given = function.FieldFor(step.options.field, input.size())
                                .value_or(input[0].name);
  if (function.makes_mask) roles[given] = {};
  const auto own = roles.find(given);
  const bool is_mask =
      own != roles.end() && own->second.kind == RoleKind::kMask;
  // A copy has still to follow an image.
  for (const FieldSpec& field : map.properties().spec) {
    if (is_mask && function.keeps_values && !FindField(input, field.name).ok())
      roles[field.name] = {};
  }

  const ImageProgram* const program = ProgramOf(function);
  if (program != nullptr && program->decoding &&
      program->decoding->channels == 1)
    roles[given] = {RoleKind::kGray};
  if (program == nullptr || program->motion() == Motion::kNone) return;
  if (is_mask && own->second.image.empty()) own->second.image = given;
  const Annotations& named = program->steps[0].annotations;
  for (const std::string& field : named.masks)
    roles[field] = {RoleKind::kMask, given};
  for (const std::string& field : named.boxes)
    roles[field] = {RoleKind::kBoxes, given, named.box_format};
  for (const std::string& field : LabelsOf(named))
    roles[field] = {RoleKind::kBoxLabels, given};
}

// For any other stage, which may rename fields.
Roles WithNewNames(const Node& node, const Roles& before) {
  std::map<std::string, std::string> names;
  for (const FieldSpec& field : node.properties().spec) {
    const std::string origin = node.stage()->OriginOf(node, field.name);
    if (origin == field.name || !names.contains(origin))
      names[origin] = field.name;
  }
  Roles after;
  for (auto [field, role] : before) {
    if (names.contains(role.image)) role.image = names[role.image];
    if (names.contains(field)) after[names[field]] = role;
  }
  return after;
}

}  // namespace

Roles RolesOf(const Node& node) {
  Roles roles;
  for (const NodePtr& input : node.inputs()) roles.merge(RolesOf(*input));
  const std::vector<MapStep>* const steps = node.stage()->map_steps();
  if (steps == nullptr)
    return roles.empty() ? roles : WithNewNames(node, roles);
  AddMapsRoles(node, steps->front(), roles);
  std::erase_if(roles, [&](const auto& entry) {
    return !FindField(node.properties().spec, entry.first).ok();
  });
  return roles;
}

Annotations AnnotationsSoFar(const Node& node, const std::string& image) {
  Annotations found;
  for (const auto& [field, role] : RolesOf(node)) {
    if (role.image != image || field == image) continue;
    if (role.kind == RoleKind::kMask) {
      found.masks.push_back(field);
    } else if (role.kind == RoleKind::kBoxes) {
      found.boxes.push_back(field);
      found.box_format = role.box_format;
    } else {
      (found.box_labels ? *found.box_labels : found.box_labels.emplace())
          .push_back(field);
    }
  }
  return found;
}

}  // namespace mirrorfeed::internal
