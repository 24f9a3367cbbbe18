#pragma once

#include "engine/delegation/partitioner.h"
#include "engine/delegation/rules/expression.h"

#include <map>

namespace layerscope {

struct Rule {
    /// Where it is in the profile: "tflite.rules[3]".
    std::string key;
    OperatorSet operators;
    /// The items that the rule is tried on one by one, as `it`.
    std::optional<rules::Expression> each;
    std::optional<rules::Expression> when;
    rules::Expression requirement;
    rules::Expression reason;
    bool isUnconfirmed = false;
};

/// What a target accepts of one model format.
struct RuleTable {
    OperatorSet operators;
    /// Picks the nodes that the target evaluates ahead of time when all their inputs are constant.
    std::optional<rules::Expression> folds;
    /// Picks the ONNX operators that are placed with the conversions around them; all, if there is none.
    std::optional<rules::Expression> units;
    Grouping grouping;
    /// Operators after which it takes nothing that depends on them.
    OperatorSet stopsAt;
    bool isForMainGraphOnly = false;
    std::vector<Rule> rules;
    /// The list of operators is itself unconfirmed.
    bool isUnconfirmed = false;
};

/// How a target's own tools are told to leave nodes alone.
struct DenyListSyntax {
    /// "{}" stands for the items.
    std::string text = "--deny {}";
    /// "index", "name", "operator" or "input".
    std::string item = "index";
};

/// One release of one accelerator, as docs/profiles.md describes it.
struct Profile {
    /// The built-in name or the file, for messages.
    std::string origin;
    std::string title;
    std::string release;
    std::string delegateName;
    PartitionLimits limits;
    DenyListSyntax denyList;
    std::map<const ModelFormat*, RuleTable> tables;
};

/// Throws an error with the origin, the key and the cause.
Profile parseProfile(std::string_view json, const std::string& origin);

/// What the profile would take of one graph. Throws if it has no rules for the format, or if a rule cannot be
/// evaluated.
Offer judge(const Profile& profile, const Model& model, int index);

} // namespace layerscope
