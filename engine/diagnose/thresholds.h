#pragma once

#include <cstddef>
#include <cstdint>

/// Every figure on which a diagnosis turns. docs/accuracy.md explains them to users.
namespace layerscope::thresholds {

// How much is tried. Each suspect costs a part of a run and each trial a whole one, so the limits keep a diagnosis
// linear in the model's depth.
inline constexpr std::size_t mostSuspects = 12;
inline constexpr std::size_t mostTrials = 4;
/// Three inputs are kept whole, and more only where that is needed to see each branch taken.
inline constexpr std::size_t mostKeptInputs = 8;

// Which layers are blamed. A layer's score is the mean of its own and its solo SQNR.
/// A healthy 8-bit layer scores 30 dB or more; this is over a bit worse, and the next is worth a note.
inline constexpr double damageDb = 22;
inline constexpr double noteworthyDb = 28;
/// A layer that leaves the output better than this does no damage, however poor its own figure.
inline constexpr double harmlessSoloDb = 35;
/// A plain mistake is an error at a better score too, if three things hold. The layer alone brings the output to
/// within this of where it is, so it makes a third of the noise or more.
inline constexpr double dominanceDb = 5;
/// Mending it removes two thirds of the noise.
inline constexpr double provingGainDb = 5;
/// The output is not already about as good as 8 bits can make it.
inline constexpr double cleanOutputDb = 45;
/// An output is lost below this, whatever its layers' figures. Published 8-bit models keep 18 dB and more.
inline constexpr double lostOutputDb = 10;
/// More notes would bury the errors.
inline constexpr std::size_t mostNotes = 2;
/// So many clipping layers are more likely to share one cause than to have one each.
inline constexpr std::size_t cascadeLength = 3;
/// A remedy's figure moves by less than this by chance.
inline constexpr double worthwhileGainDb = 1;

// Ranges.
/// A range this many times as wide as the values wastes a bit and a half.
inline constexpr double wastefulFactor = 3;
/// One input may well need only a third of a calibrated range, or half as much again. These are past such chance.
inline constexpr double plainlyTooWide = 6;
inline constexpr double plainlyTooNarrow = 2;
/// A slice of a concatenation that is this much weaker than another loses three bits to their shared scale.
inline constexpr double crushingDb = 18;

// Weights.
/// Weights that are this alike in shape differ only by a factor, and rounding leaves that factor within the next.
inline constexpr double proportionalCosine = 0.98;
inline constexpr double toleratedGain = 1.1;
/// Wrong scales are the cause if their channels have this share of the weights' error.
inline constexpr double scaledNoiseShare = 0.9;
/// A channel whose largest weight is within this many steps of zero has lost its shape.
inline constexpr double flatSteps = 4;
/// Trained models have some dead channels, so the file alone is suspect only if more than one in this many are flat.
inline constexpr std::int64_t channelsPerFlatOne = 3;
/// Weights that are this much better than the layer's own figure do not explain it.
inline constexpr double unexplainedDb = 25;
/// Rounding to 8 bits leaves weights at least this good.
inline constexpr double mereRoundingDb = 35;

// Pictures.
/// Photographs span over two thirds of their range and have at most a tenth of their values at its ends.
inline constexpr double leastSpan = 1.0 / 8;
inline constexpr double mostOutside = 0.3;
/// A smaller input is more likely a table of features than a picture.
inline constexpr std::int64_t smallestImageSide = 24;
/// A picture read in the wrong layout is this many times rougher than in its own.
inline constexpr double scrambledRoughness = 2.5;
/// Another form of the input fits if the first layer then agrees as a healthy one does, and by two bits more than
/// before.
inline constexpr double fittingDb = 20;
inline constexpr double fittingGainDb = 12;
/// Conversions and paddings between the input and the first layer that computes are never more than these.
inline constexpr int mostLeadingLayers = 6;

// Devices.
/// Correct kernels differ by one step of an 8-bit type, and by a dozen of a 16-bit one.
inline constexpr double toleratedSteps = 2;
inline constexpr double toleratedWideSteps = 32;
/// Where steps do not apply, a layer departs if it has ten times the median layer's error. Below the next figure no
/// arithmetic excuses it, and above the last it is no worse than rounding to 8 bits.
inline constexpr double outlierDb = 20;
inline constexpr double alwaysDepartsDb = 12;
inline constexpr double neverDepartsDb = 40;
/// Two kernels that each round a layer's input to 8 bits, in their own ways, differ by less than this many times the
/// noise of the coarsest such rounding.
inline constexpr double toleratedInputNoise = 4;
/// A guess at the cause must explain the device's values as well as a healthy layer would, and leave a tenth of the
/// noise that there is without a guess.
inline constexpr double explainedDb = 25;
inline constexpr double clearlyBetterDb = 10;
/// A factor can be fitted to fewer values of a channel than these by chance.
inline constexpr std::int64_t leastValuesForAFactor = 8;
/// Later departures mostly repeat the first ones.
inline constexpr std::size_t mostDepartures = 3;

// The search for mixed precision.
/// Ranking a layer costs a part of a run, and dropping one a whole run.
inline constexpr std::size_t mostCandidates = 96;
inline constexpr std::size_t mostToPrune = 24;
/// Where the target is out of reach, layers that gain less than this together are not worth raising.
inline constexpr double negligibleDb = 0.5;
/// Each ends with a run of every input.
inline constexpr int mostRounds = 4;

} // namespace layerscope::thresholds
