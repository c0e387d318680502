#include "evals/results/intervals.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>
#include <numeric>

namespace sandfork::evals {
namespace {

constexpr double kTail = 0.025;
/// The normal distribution has a probability of `kTail` beyond this value.
constexpr double kZ = 1.959963984540054;
/// Attempts that all agree have no spread, though a further one may differ. So the variance is
/// padded as if this many attempts had differed, as in the rule of three.
constexpr double kUnseenAttempts = 3;
/// Sums of fractions that are equal can differ by this much.
constexpr double kRoundingError = 1e-12;

using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double squares_about(double centre, const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += (value - centre) * (value - centre);
  return sum;
}

/// The variance of a mean over fixed evals, which are the strata of a stratified sample.
class StratifiedVariance {
 public:
  /// `value` is the eval's rate, or the difference of two, and `counts` are the attempts behind it.
  void add(double value, std::initializer_list<PassCount> counts) {
    ++evals_;
    for (const PassCount& count : counts) {
      weights_ += 1 / real(count.total);
      cubed_weights_ += std::pow(real(count.total), -3);
    }
    if (std::ranges::any_of(counts, [](const PassCount& each) { return each.total == 1; })) {
      singles_.push_back(value);
      return;
    }
    for (const PassCount& count : counts)
      within_ += count.rate() * (1 - count.rate()) / real(count.total - 1);
  }

  double total() const {
    const double unseen = kUnseenAttempts * cubed_weights_ / weights_;
    return (within_ + among_singles() + unseen) / real(evals_ * evals_);
  }

 private:
  /// One attempt shows no spread, so such evals are collapsed into one stratum. That errs on the
  /// wide side. If there is only one, it gets the greatest variance that an attempt can have.
  double among_singles() const {
    const double count = real(singles_.size());
    if (singles_.size() < 2) return count / 4;
    return squares_about(mean_of(singles_), singles_) * count / (count - 1);
  }

  std::size_t evals_ = 0;
  double within_ = 0;
  double weights_ = 0;
  double cubed_weights_ = 0;
  std::vector<double> singles_;
};

/// `size` is an effective number of attempts, so it need not be whole.
Interval clopper_pearson(double rate, double size) {
  const double passed = rate * size;
  const double failed = (1 - rate) * size;
  return {rate > 0 ? boost::math::ibeta_inv(passed, failed + 1, kTail, Policy()) : 0,
          rate < 1 ? boost::math::ibetac_inv(passed + 1, failed, kTail, Policy()) : 1};
}

Interval difference_within(double centre, double margin) {
  return {std::max(-1.0, centre - margin), std::min(1.0, centre + margin)};
}

/// A few evals can miss a kind of task on which the two differ wholly. So the sample gets one more
/// eval that only the experiment passes, and one that only the baseline passes.
Interval clustered_difference(std::vector<double> differences) {
  const boost::math::students_t_distribution<double, Policy> student(real(differences.size() - 1));
  differences.insert(differences.end(), {-1, 1});
  const double centre = mean_of(differences);
  const double error = std::sqrt(squares_about(centre, differences)) / real(differences.size());
  return difference_within(centre, boost::math::quantile(student, 1 - kTail) * error);
}

}  // namespace

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / real(values.size());
}

Estimate estimate_rate(std::span<const PassCount> evals) {
  std::vector<double> rates;
  StratifiedVariance variance;
  for (const PassCount& count : evals) variance.add(rates.emplace_back(count.rate()), {count});
  const double rate = mean_of(rates);
  const double spread = rate * (1 - rate);
  const double count = real(evals.size());

  // The sample is worth at least as much as if each eval had the fewest attempts that any has.
  const double fewest = real(std::ranges::min(evals, {}, &PassCount::total).total);
  const double size = std::max(count * fewest, spread / variance.total());
  Estimate estimate{rate, clopper_pearson(rate, size)};
  if (evals.size() < 2) return estimate;

  // A few evals can miss the tasks that always pass or always fail, so one of each is added.
  const double squares = squares_about(rate, rates) + squares_about(rate, {0, 1});
  const double clustered_size = std::clamp(spread * count * (count - 1) / squares, count, size);
  estimate.clustered = clopper_pearson(rate, clustered_size);
  return estimate;
}

Estimate estimate_difference(std::span<const PassCount> experiment,
                             std::span<const PassCount> baseline) {
  std::vector<double> differences;
  StratifiedVariance variance;
  for (std::size_t i = 0; i < experiment.size(); ++i)
    variance.add(differences.emplace_back(experiment[i].rate() - baseline[i].rate()),
                 {experiment[i], baseline[i]});
  const double mean = mean_of(differences);
  const double difference = std::abs(mean) < kRoundingError ? 0 : mean;
  const Interval interval = difference_within(difference, kZ * std::sqrt(variance.total()));
  if (differences.size() < 2) return {difference, interval};
  const Interval clustered = clustered_difference(std::move(differences));
  return {difference, interval,
          Interval{std::min(clustered[0], interval[0]), std::max(clustered[1], interval[1])}};
}

}  // namespace sandfork::evals
